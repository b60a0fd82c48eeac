import { expect, test } from "vitest";
import { FetchSession } from "../../brokers/kafka/client/watch/fetch-session.ts";
import type { Session } from "../../brokers/kafka/connection/session.ts";
import type { FetchAsk, FetchReply } from "../../brokers/kafka/protocol/fetch.ts";

const FETCH_SESSION_ID_NOT_FOUND = 70;
const ASK = { waitMs: 0, bytes: 1, committed: false };

/** `sent` has each request's session id and epoch, the partitions that it names, and those that it drops. */
function sessionOfTwo(...replies: (Partial<FetchReply> | Error)[]) {
  const sent: unknown[] = [];
  const call = async (_: unknown, { session, partitions }: FetchAsk) => {
    sent.push([
      session?.id,
      session?.epoch,
      partitions.map((it) => it.index),
      session?.forgotten.map((it) => it.index),
    ]);
    const reply = replies.shift();
    if (reply instanceof Error) throw reply;
    return { throttleTimeMs: 0, errorCode: 0, sessionId: 7, partitions: [], ...reply };
  };
  const [session, connection] = [new FetchSession(), { call } as unknown as Session];
  const set = (index: number) => session.set(`t/${index}`, { topic: "t", index, from: 0, bytes: 1 });
  set(0);
  set(1);
  return { session, sent, set, fetch: () => session.fetch(connection, ASK) };
}

test("after the first request, a session names only what has changed", async () => {
  const { session, sent, set, fetch } = sessionOfTwo();
  await fetch();
  await fetch();
  session.delete("t/0");
  set(2);
  set(3);
  session.delete("t/3");
  await fetch();
  expect(sent).toEqual([
    [0, 0, [0, 1], []],
    [7, 1, [], []],
    [7, 2, [2], [0]],
  ]);
});

test("a broker that grants no session is sent every partition each time", async () => {
  const { sent, fetch } = sessionOfTwo({ sessionId: 0 }, { sessionId: 0 });
  await fetch();
  await fetch();
  expect(sent).toEqual([
    [0, 0, [0, 1], []],
    [0, 0, [0, 1], []],
  ]);
});

test("an evicted session is opened again within the same call", async () => {
  const { sent, fetch } = sessionOfTwo({}, { errorCode: FETCH_SESSION_ID_NOT_FOUND, sessionId: 0 }, { sessionId: 8 });
  await fetch();
  expect(await fetch()).toMatchObject({ errorCode: 0 });
  await fetch();
  expect(sent.slice(1)).toEqual([
    [7, 1, [], []],
    [7, 0, [0, 1], []],
    [8, 1, [], []],
  ]);
});

test("after a lost reply, the next request is whole", async () => {
  const { sent, fetch } = sessionOfTwo({}, new Error("Cut off."));
  await fetch();
  await expect(fetch()).rejects.toThrow("Cut off.");
  await fetch();
  expect(sent.at(-1)).toEqual([7, 0, [0, 1], []]);
});

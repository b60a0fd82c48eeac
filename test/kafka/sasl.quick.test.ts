import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Writer } from "@platformatic/kafka";
import { expect, onTestFinished, test, vi } from "vitest";
import { KafkaClient } from "../../brokers/kafka/client/client.ts";
import { frameReader } from "../../brokers/kafka/protocol/frames.ts";

const [METADATA, HANDSHAKE, VERSIONS, AUTHENTICATE] = [3, 17, 18, 36];
const [UNSUPPORTED_SASL_MECHANISM, SASL_AUTHENTICATION_FAILED] = [33, 58];
/** The length, key, version, correlation id and client id. */
const HEADER_BYTES = 14 + "understudy".length;
const PASSWORD = "s3cret";

type Answer = { errorCode?: number; text?: string; lifetimeMs?: number };

/** A broker that offers these mechanisms, and answers each SASL message with `answer`. `log` lists what it was sent. */
async function mockBroker(offered: string[], answer: (message: string) => Answer | Promise<Answer>) {
  const log: string[] = [];
  async function replyTo(key: number, body: Buffer): Promise<Writer> {
    const reply = Writer.create();
    const list = <T>(items: T[], write: (writer: Writer, item: T) => unknown) =>
      reply.appendArray(items, write, false, false);
    if (key === VERSIONS) {
      reply.appendInt16(0);
      const spoken = Object.entries({ [METADATA]: 4, [AUTHENTICATE]: 1 });
      return list(spoken, (it, [api, v]) => it.appendInt16(Number(api)).appendInt16(v).appendInt16(v)).appendInt32(0);
    }
    if (key === HANDSHAKE) {
      const mechanism = body.subarray(2).toString();
      log.push(mechanism);
      reply.appendInt16(offered.includes(mechanism) ? 0 : UNSUPPORTED_SASL_MECHANISM);
      return list(offered, (it, name) => it.appendString(name, false));
    }
    if (key === AUTHENTICATE) {
      const { errorCode = 0, text = "", lifetimeMs = 0 } = await answer(body.subarray(4).toString());
      log.push("answered");
      reply.appendInt16(errorCode).appendString(null, false);
      return reply.appendBytes(Buffer.from(text), false).appendInt64(BigInt(lifetimeMs));
    }
    log.push("metadata");
    return reply.appendInt32(0).appendInt32(0).appendString(null, false).appendInt32(0).appendInt32(0);
  }
  const sockets: Socket[] = [];
  const client = await clientOf((socket) => {
    sockets.push(socket);
    const read = frameReader(async (frame) => {
      const reply = await replyTo(frame.readInt16BE(4), frame.subarray(HEADER_BYTES));
      socket.write(reply.prepend(frame.subarray(8, 12)).prependLength().buffer);
    });
    socket.on("data", read);
  });
  return { client, log, sockets };
}

async function clientOf(serve: (socket: Socket) => void): Promise<KafkaClient> {
  const server = createServer((socket) => serve(socket.on("error", () => undefined)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const endpoints = [`127.0.0.1:${(server.address() as AddressInfo).port}`];
  const login = { username: "a,b,c=d", password: PASSWORD };
  const client = new KafkaClient({ driver: "kafka", endpoints, tls: { disabled: true }, login });
  onTestFinished(() => {
    client.close();
    server.close();
  });
  return client;
}

const nonceIn = (message: string) => message.split(",r=")[1];

test.for([
  ["does not know the password", (nonce?: string) => `r=${nonce}x,s=c2FsdA==,i=4096`, "signature"],
  ["answers another login", () => "r=other,s=c2FsdA==,i=4096", "does not answer this login"],
  ["asks for a weak proof", (nonce?: string) => `r=${nonce}x,s=c2FsdA==,i=1`, "fewer than 4096 iterations"],
  ["answers nonsense", () => "nonsense", "cannot be reached"],
] as const)("a SCRAM server that %s is sent no call", async ([, challenge, told]) => {
  const { client, log } = await mockBroker(["SCRAM-SHA-512"], (message) => ({
    text: message.startsWith("n,,") ? challenge(nonceIn(message)) : "v=d3Jvbmc=",
  }));
  await expect(client.layout([])).rejects.toThrow(told);
  expect(log).not.toContain("metadata");
});

test("without TLS, a refused SCRAM login is not followed by the password in the clear", async () => {
  const messages: string[] = [];
  const { client, log } = await mockBroker(["SCRAM-SHA-512", "PLAIN"], (message) => {
    messages.push(message);
    return { errorCode: SASL_AUTHENTICATION_FAILED };
  });
  await expect(client.layout([])).rejects.toMatchObject({ code: "authFailed" });
  expect(log).not.toContain("PLAIN");
  expect(messages).toEqual([expect.stringMatching(/^n,,n=a=2Cb=2Cc=3Dd,r=/)]);
});

test.for([
  ["succeeds", 0, "answered", ["answered", "metadata"]],
  ["is refused", SASL_AUTHENTICATION_FAILED, "authFailed", ["answered"]],
] as const)("a call waits for the renewal of a login, which %s", async ([, errorCode, outcome, lastSent]) => {
  let logins = 0;
  let call: Promise<string> | undefined;
  const { client, log } = await mockBroker(["PLAIN"], async () => {
    if (++logins === 1) return { lifetimeMs: 500 };
    await first;
    log.length = 0;
    call = client.layout([]).then(
      () => "answered",
      (error) => error.code,
    );
    await sleep(50);
    return { errorCode };
  });
  const first = client.layout([]);
  await expect.poll(() => call, { timeout: 30_000 }).toBe(outcome);
  expect(log).toEqual(lastSent);
});

test("a session that is replaced after a hang-up drops the timer that would renew its login", async () => {
  const { client, sockets } = await mockBroker(["PLAIN"], () => ({ lifetimeMs: 3_600_000 }));
  const [started, cleared] = [vi.spyOn(globalThis, "setTimeout"), vi.spyOn(globalThis, "clearTimeout")];
  onTestFinished(() => void vi.restoreAllMocks());
  const session = await client.anyBroker(async (it) => it.opened().then(() => it));
  const renewal = started.mock.results[started.mock.calls.findIndex(([, ms]) => ms === 2_880_000)]?.value;
  expect(renewal).toBeDefined();
  for (const socket of sockets) socket.end();
  await expect.poll(() => session.usable(), { timeout: 30_000 }).toBe(false);
  await client.layout([]);
  expect(cleared.mock.calls.some(([timer]) => timer === renewal)).toBe(true);
});

test("a listener that answers with a TLS alert is named as one that needs TLS", async () => {
  const client = await clientOf((socket) =>
    socket.once("data", () => socket.end(Buffer.from("15030300020250", "hex"))),
  );
  await expect(client.layout([])).rejects.toMatchObject({ code: "tlsFailed" });
});

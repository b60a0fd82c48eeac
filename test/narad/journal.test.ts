import { expect, test } from "vitest";
import { journalTopic } from "../../brokers/api/journal.ts";
import { REPLAY_WINDOW } from "../../brokers/narad/replay.ts";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { setUp } from "./harness.ts";

test("each process's rewrite supersedes the last, and spares a new reader the history", async (context) => {
  const { narad, broker, connectWith } = await setUp(context);
  const entries = () =>
    narad.standIn.records(journalTopic("control")).map(({ payload }) => JSON.parse(payload.toString()));
  const markers = () => entries().filter(({ key }) => key === "rewritten");
  await broker.journal("control").create();
  for (const version of range(1, 101)) await broker.journal("control").put({ key: "k", version, value: version });
  await waitFor("the entries", () => entries().length === 100);
  for (const count of [1, 2]) {
    await connectWith({}).journal("control").maintain();
    await waitFor("the marker", () => markers().length === count);
  }
  expect(markers().map(({ version }) => version)).toEqual([1, 2]);

  let replays = 0;
  narad.standIn.intercept(({ path }) => void (path.includes("offset=") && replays++));
  expect((await connectWith({}).journal("control").read()).get("k")?.value).toBe(100);
  expect(replays).toBeLessThan(50);
});

test.concurrent.for(["a new reader", "a reader that fell behind"])(
  "%s reads a long journal once, and keeps what it has read when a read fails",
  async (who, context) => {
    const { narad, broker, connectWith } = await setUp(context);
    const reader = connectWith({}).journal("progress");
    await reader.create();
    if (who !== "a new reader") await reader.read();
    for (const n of range(0, 200)) await broker.journal("progress").put({ key: `k${n % 150}`, version: n, value: n });
    await waitFor("the entries", () => narad.standIn.records(journalTopic("progress")).length === 200);

    let replays = 0;
    narad.standIn.intercept(({ path }) =>
      path.includes("offset=") && ++replays === 150 ? { status: 500 } : undefined,
    );
    await expect(reader.read()).rejects.toThrow();
    const entries = await reader.read();
    expect([entries.size, entries.get("k0")?.value, entries.get("k149")?.value]).toEqual([150, 150, 149]);
    expect(replays).toBeLessThanOrEqual(200 + REPLAY_WINDOW);
  },
);

test("of two entries with one version, a new reader believes the first, as a running one does", async (context) => {
  const { narad, broker } = await setUp(context);
  const journal = broker.journal("control");
  await journal.create();
  for (const value of ["first", "second"]) await journal.put({ key: "k", version: 1, value });
  await waitFor("the entries", () => narad.standIn.records(journalTopic("control")).length === 2);
  expect((await journal.read()).get("k")?.value).toBe("first");
});

import { pino } from "pino";
import { expect, test } from "vitest";
import type { Sink } from "../../brokers/api/pipe/sink.ts";
import type { Consumed, Source } from "../../brokers/api/pipe/source.ts";
import { positionRestoreFor } from "../../replicator/restored-positions.ts";
import { ReplicatorMetrics } from "../../replicator/run/metrics.ts";
import { Run } from "../../replicator/run/run.ts";
import { firstLinkRecord } from "../support/link-record.ts";

const COPIED = 10;

test.each([
  ["was new", { oldest: 0, start: 0, end: 10 }, ["billing"]],
  ["had been emptied", { oldest: 5, start: 5, end: 15 }, ["billing"]],
  ["was adopted with records", { oldest: 2, start: 5, end: 15 }, []],
  ["was written to meanwhile", { oldest: 0, start: 0, end: 11 }, []],
])("a restore to a topic that %s (%o) sets the positions of %j", async (_, { oldest, start, end }, expected) => {
  const first = firstLinkRecord("test/link", {});
  const flow = { ...first.flow, targetStartOffsets: { "orders/0": start } };
  const record = { ...first, flow, settings: { ...first.settings, groups: ["*"] }, restore: { uid: "1" } };
  const run = new Run(record, 1, pino({ level: "silent" }), new ReplicatorMetrics());
  const committed: string[] = [];
  const position = ({ groups }: Consumed) => ({ apply: async () => committed.push(...(groups?.keys() ?? [])) });
  const sink = { survey() {}, positionSyncer: () => ({ survey() {}, position }) } as unknown as Sink;
  const archived = new Map([["billing", { "orders/0": { offset: 7, metadata: null } }]]);
  const source = { archivedPositions: async () => archived } as unknown as Source;
  const restore = positionRestoreFor(run, { source, sink }, ["orders/0"], () => true, {
    bounds: async () => ({ "orders/0": { oldest, end } }),
    copied: () => COPIED,
  });
  await restore?.run();
  expect(committed).toEqual(expected);
  expect(restore?.report.positionSync).toMatchObject({ ok: expected.length > 0, groupNames: expected });
});

import { expect, test } from "vitest";
import { kafkaLink } from "./harness.ts";
import { keyed } from "./stranded.ts";

const HALF_AN_HOUR_MS = 1_800_000;

test.concurrent.for([
  ["true", 0],
  ["in the future", HALF_AN_HOUR_MS],
] as const)(
  "the lag behind an open transaction keeps its age over a restart, when timestamps are %s",
  async ([, aheadMs], context) => {
    const link = await kafkaLink(context);
    await link.start();
    await link.untilCaughtUp();
    const transaction = await link.a.client.openTransaction();
    await transaction.send(
      link.topic,
      keyed(["k=open"]).map((it) => ({ ...it, timestamp: Date.now() + aheadMs })),
    );
    await link.untilSnapshot("the lag to be old", ({ measures }) => (measures?.lagSeconds ?? 0) >= 6);
    await link.stopPods();
    const [before] = await link.snapshots();
    await link.start();
    const after = await link.untilSnapshot(
      "a new measurement",
      ({ measures }) => measures && measures.lagSeconds !== before?.measures?.lagSeconds,
    );
    expect(after.measures?.lagSeconds).toBeGreaterThan(6);
    await transaction.abort();
  },
);

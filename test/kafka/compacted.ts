import { expect } from "vitest";
import { pendingRepairs } from "../../operator/decide/link/risks/repairs.ts";
import { counting } from "../../operator/decide/link/stranded/totals.ts";
import type { KafkaClient } from "../sandbox/kafka/client.ts";
import { waitFor } from "../sandbox/process.ts";
import type { KafkaLink } from "./harness.ts";

type Name = "a" | "b";
type Sides = Record<Name, { client: KafkaClient }> & { topic: string };

const PATIENCE_MS = 90_000;

export const COMPACTED = { "cleanup.policy": "compact" };
/** The cleaner removes old values at once, and tombstones a moment later. */
export const EAGER = { ...COMPACTED, "segment.ms": 100, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 100 };

/** A null value deletes its key. */
export function put(link: Sides, on: Name, values: Record<string, string | null>) {
  const records = Object.entries(values).map(([key, value]) => ({ key, value, partition: 0 }));
  return link[on].client.produce(link.topic, records);
}

export function all(keys: string[], value: string | null) {
  return Object.fromEntries(keys.map((key) => [key, value]));
}

/** What a reader that restores the topic ends up with. */
export async function tableOn(link: Sides, on: Name) {
  const table = new Map<string, string>();
  for (const { key, value } of await link[on].client.read(link.topic, 0)) {
    if (key === null || String(key) === "roll") continue;
    if (value === null) table.delete(String(key));
    else table.set(String(key), String(value));
  }
  return Object.fromEntries(table);
}

/** Until neither a value nor a tombstone of these keys is left. Only closed segments are cleaned, so it keeps writing. */
export function untilCleaned(link: Sides, on: Name, keys: string[]) {
  const isCleaned = async () => {
    await put(link, on, { roll: "roll" });
    return (await link[on].client.read(link.topic, 0)).every(({ key }) => !keys.includes(String(key)));
  };
  return waitFor("the cleaner", isCleaned, PATIENCE_MS);
}

export async function isRepairPending(link: KafkaLink) {
  return pendingRepairs(link.record().flow, await link.progress()).length > 0;
}

export async function countsOf(link: KafkaLink) {
  const progress = await link.progress();
  return counting(link.record().totals, Object.keys(progress.partitions), link.record().stranded, progress);
}

export async function untilRepaired(link: KafkaLink) {
  // A compacted partition takes no copy until its stranded records are diverted.
  await link.untilRecovered();
  await link.untilCaughtUp();
  await waitFor("the repair", async () => !(await isRepairPending(link)), PATIENCE_MS);
}

export async function expectTables(link: Sides, table: Record<string, string | null>) {
  expect({ a: await tableOn(link, "a"), b: await tableOn(link, "b") }).toEqual({ a: table, b: table });
}

/** Copies all that there is, and then stops, as an outage does. */
export async function copyThenStop(link: KafkaLink) {
  await link.start();
  await link.untilCaughtUp();
  await link.stopPods();
}

import type { Grant } from "../../brokers/broker.ts";
import { type Entries, entryValue } from "../../brokers/journal.ts";
import { sum } from "../../common/collections.ts";
import { oncePer } from "../../common/memo.ts";
import {
  type FlowTopic,
  type LinkRecord,
  linkRecordKey,
  linkRecordSchema,
  pairOf,
  partitionsOf,
} from "../../replicator/link-record.ts";
import type { FlowProgress } from "../../replicator/progress.ts";
import type { Side } from "../side.ts";

export const restoresIn = oncePer((control: Entries) =>
  [...control.values()]
    .filter(({ key }) => key.startsWith(linkRecordKey("")))
    .flatMap((entry) => entryValue(entry, linkRecordSchema) ?? [])
    .filter(({ restore }) => restore),
);

/** The rights that restores have taken on a side for the time being. Nobody has revoked them. */
export function withheldByRestores({ name, facts }: Side): Grant[] {
  return (facts ? restoresIn(facts.control) : []).flatMap(({ flow, withheldRights = [] }) =>
    flow.to === name ? withheldRights : [],
  );
}

/** Whether a restore has copied all that it was to. A topic that has only just joined has no progress yet. */
export function hasEnded({ flow }: LinkRecord, { partitions }: FlowProgress): boolean {
  const isCopied = (topic: FlowTopic): boolean =>
    partitionsOf(topic).every((id) => partitions[id]?.ended && partitions[id].pair === pairOf(topic));
  return flow.topics.length > 0 && flow.topics.every(isCopied);
}

export function restoredCounts({ flow }: LinkRecord, { partitions }: FlowProgress): Partial<LinkRecord["restore"]> {
  const cursors = Object.values(partitions);
  const held = sum(flow.topics.flatMap(({ ends = [] }) => ends));
  return {
    done: true,
    copied: sum(cursors.map(({ copied }) => copied)),
    leftOut: held - sum(cursors.map(({ next }) => next)),
  };
}

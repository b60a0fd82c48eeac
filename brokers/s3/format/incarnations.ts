import { randomBytes } from "node:crypto";
import { BrokerError } from "../../api/model/errors.ts";
import type { TopicSpec } from "../../api/model/topics.ts";
import type { TopicDocument } from "./documents.ts";

/** The topic's earlier incarnations, oldest first, each in the form of a topic. */
export function earlierOf({ name, earlier = [] }: TopicDocument): (TopicDocument & { endedAtMs: number })[] {
  return earlier.map((incarnation) => ({ ...incarnation, name }));
}

export function incarnationOf(topic: TopicDocument, id: string): TopicDocument | undefined {
  return topic.id === id ? topic : earlierOf(topic).find((it) => it.id === id);
}

/** The topic's document, changed to meet `spec`. */
export function inStep(before: TopicDocument | undefined, spec: TopicSpec, nowMs: number): TopicDocument {
  const { name } = spec;
  const records = spec.format ?? before?.records;
  if (!records) throw new BrokerError("refused", `${name} cannot be archived without knowing the form of its records.`);
  if (before && before.records !== records) {
    const message = `${name} in the bucket contains ${before.records}, and cannot take ${records}. Use another prefix.`;
    throw new BrokerError("refused", message);
  }
  const ends = before !== undefined && before.id === spec.supersedes;
  const kept = ends ? undefined : before;
  return {
    name,
    id: kept?.id ?? randomBytes(8).toString("hex"),
    records,
    partitions: Math.max(spec.partitions, kept?.partitions ?? 0),
    retentionMs: spec.retentionMs ?? before?.retentionMs,
    compacted: spec.compacted ?? false,
    settings: spec.settings,
    fixedSettings: kept?.fixedSettings ?? spec.fixedSettings,
    minInSync: spec.wantedMinInSync ?? kept?.minInSync,
    origin: spec.origin ?? kept?.origin,
    earlier: ends ? withEnded(before, nowMs) : before?.earlier,
  };
}

function withEnded({ name: _, earlier = [], ...ending }: TopicDocument, endedAtMs: number): TopicDocument["earlier"] {
  return [...earlier, { ...ending, endedAtMs }];
}

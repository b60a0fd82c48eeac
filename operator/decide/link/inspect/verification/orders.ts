import { divertedTopic } from "../../../../../brokers/api/model/diverted-topics.ts";
import type { Offsets } from "../../../../../brokers/api/model/offsets.ts";
import { sum } from "../../../../../common/collections.ts";
import { keyOf } from "../../../../../kube/paths.ts";
import { type FlowTopic, partitionsOf } from "../../../../../pod-contract/link-record.ts";
import {
  type VerifiedTopic,
  type VerifierOrders,
  verifierReportKey,
} from "../../../../../pod-contract/verification.ts";
import { type Side, sideNamed } from "../../../model/side.ts";
import { groupNamed } from "../../groups/groups.ts";
import { readersOn } from "../../groups/link-readers.ts";
import { type Run, scopeOf } from "./scope.ts";
import { groupsOf, loginOn } from "./users.ts";

/** What the verifier's pod is told. Undefined while a login or a journal for its report is lacking. */
export function ordersOf(run: Run, id: string, signingKey: string): VerifierOrders | undefined {
  const { input, record, asked } = run;
  const { link, pair, twoWay } = input;
  const { flow, ownJournal } = record;
  const [source, target] = [flow.from, flow.to].map((name) => {
    const side = sideNamed(pair, name);
    const login = loginOn(input, side);
    return side.broker && login && { name, connection: { ...side.broker.connection, login } };
  });
  if (!source || !target || !ownJournal) return undefined;
  const { topics, skipped } = scopeOf(run);
  const linked = new Set(flow.topics.map(({ name }) => name));
  return {
    format: 1,
    run: id,
    source,
    target,
    report: { topic: ownJournal.topic, key: verifierReportKey(keyOf(link)), signingKey },
    topics: topics.map((topic) => ({
      ...verifiedTopic(run, topic),
      hasDiverted: linked.has(divertedTopic(topic.name)),
    })),
    skipped,
    groups: groupsOf(input),
    expectedGroups: expectedGroups(run, sideNamed(pair, flow.from)),
    twoWay: twoWay !== undefined,
    writerSeed: record.writerSeed,
    lastGeneration: flow.lastGeneration,
    leavesOldRecords: link.spec.adopt || link.spec.from === "attach",
    diverted: Math.max(0, (record.totals.diverted ?? 0) - heldOfOthers(run, topics)),
    sample: asked.sample,
    waitMs: asked.waitSeconds * 1000,
    maxBytesPerSecond: link.spec.maxBytesPerSecond,
  };
}

/**
 * The diverted records that the verifier will not look for, because their topic is compared by key or not at all. They
 * explain no record that another topic lacks.
 */
function heldOfOthers({ input, record: { flow } }: Run, compared: FlowTopic[]): number {
  const { facts } = sideNamed(input.pair, flow.from);
  const byRecord = new Set(compared.filter((topic) => !topic.compacted));
  const others = flow.topics.filter((topic) => !byRecord.has(topic));
  const bounds = others.flatMap(({ name }) => facts?.topics.get(divertedTopic(name))?.value?.bounds ?? []);
  return sum(bounds.map(({ oldest, end }) => end - oldest));
}

/** A user that the operator has made is known to see every group. */
function expectedGroups({ input, record }: Run, source: Side): string[] {
  if (!input.credentials.given.has(source.name) || groupsOf(input).length === 0) return [];
  return readersOn(source, input.link, record)
    .map(({ group }) => group)
    .filter((group) => Object.keys(groupNamed(source, group)?.positions ?? {}).length > 0);
}

function verifiedTopic({ input: { pair, twoWay }, record: { flow } }: Run, topic: FlowTopic): VerifiedTopic {
  const byPartition = (offsets: Offsets): number[] => partitionsOf(topic).map((id) => offsets[id] ?? 0);
  const { capped, retentionMs } = sideNamed(pair, flow.to).facts?.topics.get(topic.name)?.value ?? {};
  // In an active-active link, the other direction says which of the target's records are to be copied.
  const targetStarts = twoWay?.opposite?.sourceStartOffsets ?? flow.targetStartOffsets;
  return {
    name: topic.name,
    source: { id: topic.sourceId, flowStarts: byPartition(flow.sourceStartOffsets) },
    target: { id: topic.targetId, flowStarts: byPartition(targetStarts) },
    keptMs: capped ? undefined : retentionMs,
    compacted: topic.compacted,
    hasMoved: topic.earlier !== undefined,
    recoveredBelow: byPartition(flow.strandedListedUpTo),
  };
}

import { sum, unlessEmpty } from "../../../../../common/collections.ts";
import { memoize } from "../../../../../common/memoize.ts";
import type { LinkStatus } from "../../../../../crds/schema/link-status.ts";
import { isRestored, isSealed } from "../../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../../pod-contract/link-record.ts";
import { type Cursor, type FlowProgress, isDrained } from "../../../../../pod-contract/progress.ts";
import { recoversStranded } from "../../../../../pod-contract/stranded-ranges.ts";
import { sideNamed } from "../../../model/side.ts";
import { isCopiedToEnds } from "../../lifecycle/flow.ts";
import type { Copier, LinkFigures } from "../../model/copier.ts";
import { flowProgress, type PairedLink } from "../../model/input.ts";
import { unreadProgress } from "../../model/unread-progress.ts";
import { divertedRisks } from "../../risks/diverted-risks.ts";
import { awaitsRepair } from "../../risks/repairs.ts";
import { type Heartbeats, heartbeats, lagFigures, mayHaveDispatchBacklog, silentSince } from "../../status/lag.ts";
import { divertedStatus } from "../../stranded/diverted-status.ts";
import { unlistedWrites, unrecoveredRanges } from "../../stranded/ranges.ts";
import { countingAll, sizeOf } from "../../stranded/totals.ts";
import { isRebuilt } from "../../topics/rebuilt.ts";
import { podCaveats } from "./allowed-pod.ts";
import { replaceDeadPods } from "./dead-nodes.ts";
import { startPods } from "./pods.ts";
import { replicatorConditions } from "./readiness.ts";
import { blockedRecords, replicatorsState } from "./state.ts";

const expiredIn = memoize((partitions: FlowProgress["partitions"]) =>
  sum(Object.values(partitions).map(({ standby }) => standby.expired)),
);

/** While the flow's progress cannot be read, the counts of the last status stand. */
function recordCounts(input: PairedLink, record: LinkRecord): LinkStatus["records"] {
  const target = sideNamed(input.pair, record.flow.to);
  if (!target.facts || unreadProgress(input, record) || isRebuilt(record, target)) return input.link.status?.records;
  const progress = flowProgress(input, record);
  const { losses: _, ...counts } = countingAll(record, progress);
  const { stranded, recovered, alreadyConsumed, diverted = 0, overtaken = 0 } = counts;
  const waiting = sizeOf(unrecoveredRanges(record, progress));
  const expiredUnconsumed = expiredIn(progress.partitions);
  // A restore strands nothing, and a count of delivered records would be taken for its result.
  if (record.restore)
    return {
      restored: restoredCount(record, Object.values(progress.partitions)),
      ...counts,
      waiting,
      expiredUnconsumed,
    };
  return {
    ...counts,
    delivered: recovered - diverted,
    diverted,
    overtaken,
    lost: Math.max(0, stranded - recovered - alreadyConsumed - waiting),
    waiting,
    expiredUnconsumed,
  };
}

/** A finished restore's count is in its record, which outlasts the pods' progress. */
function restoredCount({ phase }: LinkRecord, partitions: Cursor[]): number {
  return (phase.name === "restored" ? phase.copied : undefined) ?? sum(partitions.map(({ copied }) => copied));
}

function figuresOf(input: PairedLink, record: LinkRecord, beats: Heartbeats): LinkFigures {
  const records = recordCounts(input, record);
  if (isRestored(record)) return { records };
  const blocked = !isSealed(record) ? blockedRecords(record, beats).slice(0, 10) : [];
  const chunkBytes = beats.fresh ? beats.snapshots.flatMap((snapshot) => snapshot.chunkBytes ?? []) : [];
  return {
    groups: beats.fresh ? beats.snapshots[0]?.positionSync?.groups : undefined,
    ...lagFigures(input, record, beats),
    silentSince: silentSince(input, record, beats),
    sourceRetentionMs: record.retentionMs || undefined,
    chunkBytes: chunkBytes.length > 0 ? Math.min(...chunkBytes) : undefined,
    blocked: unlessEmpty(blocked),
    records,
    ...divertedStatus(input, record),
  };
}

/** The pods' report of a drain is checked against ends that the operator itself read after the fence. */
function isCopiedToTheEnd(input: PairedLink, record: LinkRecord): boolean {
  const { facts } = sideNamed(input.pair, record.flow.from);
  const topics = record.flow.topics.map(({ name }) => facts?.topics.get(name)?.value);
  const progress = flowProgress(input, record);
  return topics.every((topic) => topic && isCopiedToEnds(progress, topic));
}

/** The copier whose replicator pods read the source and write the target. It knows them by what they journal. */
export const replicators: Copier = {
  keepsCheckpoints: true,
  start: (input, record) => [...startPods(input, record), ...replaceDeadPods(input, record)],

  report(input, record, problems) {
    const beats = heartbeats(input, record);
    const figures = figuresOf(input, record, beats);
    const unreplicated = input.goal ? 0 : sizeOf(unlistedWrites(record, flowProgress(input, record)));
    const { replicas } = record.settings;
    const source = sideNamed(input.pair, record.flow.from);
    const isBlind = mayHaveDispatchBacklog(source) && figures.dispatchBacklog === undefined;
    const state = replicatorsState(input, record, beats, problems);
    const ofPod = podCaveats(input);
    return {
      // Only a plan shows caveats, and a link may have no plan.
      state: { ...state, cause: [state.cause, ...ofPod].join(" ") },
      isHeard: beats.fresh,
      figures,
      conditions: replicatorConditions({ input, record, beats, figures, unreplicated }),
      caveats: [...(isBlind ? ["The dispatch backlog is unknown, so its drain would wait for quiet."] : []), ...ofPod],
      risks: divertedRisks(record),
      isDrained: (epoch) =>
        isDrained(beats.snapshots, epoch, replicas) && isCopiedToTheEnd(input, record) && !awaitsRepair(input, record),
      isPositioned: (epoch) => beats.snapshots.filter(({ positioned }) => positioned === epoch).length === replicas,
      hasRecovered: !record.stranded.some(recoversStranded),
      protects: figures.lagRecords !== undefined,
    };
  },
};

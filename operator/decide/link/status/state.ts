import type { BrokerErrorCode } from "../../../../brokers/api/errors.ts";
import { splitPartitionId } from "../../../../brokers/api/offsets.ts";
import { formatDuration } from "../../../../common/duration.ts";
import { counted, listed } from "../../../../common/text.ts";
import { LINK_STATES, type LinkState, type LinkStatus } from "../../../../crds/schema/link-status.ts";
import { isRestored, isSealed } from "../../../../pod-contract/link-phase.ts";
import { isPaused, type LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Trouble } from "../../../../pod-contract/progress.ts";
import { readPartition } from "../../../../pod-contract/stranded-ranges.ts";
import type { Outcome } from "../../model/conditions.ts";
import { otherSide } from "../../model/side.ts";
import type { Copying } from "../copiers/copier.ts";
import { describePods, podsSide } from "../copiers/replicator/pods.ts";
import type { PairedLink } from "../input.ts";
import { pauseOrder } from "../lifecycle/drill.ts";
import { howToAccept } from "../topics/decide.ts";
import { hasDeferredSettings } from "../topics/deferred-settings.ts";
import type { Heartbeats } from "./lag.ts";

export interface State {
  state: LinkState;
  cause: string;
}

const STATE_OF_REASON: Record<string, LinkState> = {
  SecretMissing: "credentialUnreadable",
  SecretInvalid: "credentialUnreadable",
  ClusterMissing: "remoteMissing",
  TopicUnavailable: "unavailable",
};

const STATE_OF_CODE: Partial<Record<BrokerErrorCode, Record<Trouble["side"], LinkState>>> = {
  topicMissing: { source: "sourceMissing", target: "targetMissing" },
  topicReplaced: { source: "sourceReplaced", target: "targetReplaced" },
  wouldLoop: { source: "targetHasRemoteChildren", target: "targetHasRemoteChildren" },
};

function stateNamed(name: string): LinkState | undefined {
  return LINK_STATES.find((state) => state.toLowerCase() === name.toLowerCase());
}

function stateOfProblem({ state, reason, message }: Outcome): State {
  return {
    state: STATE_OF_REASON[reason] ?? stateNamed(reason) ?? (state === "stalled" ? "refused" : "starting"),
    cause: message,
  };
}

export function blockedRecords(record: LinkRecord, { snapshots }: Heartbeats): NonNullable<LinkStatus["blocked"]> {
  const partitionOfRange = new Map(record.stranded.map((range) => [range.id, readPartition(range)]));
  return snapshots
    .flatMap(({ partitions, recoveries }) => [...Object.entries(partitions), ...Object.entries(recoveries)])
    .flatMap(([id, { blocked }]) => {
      const { topic, index } = splitPartitionId(partitionOfRange.get(id) ?? id);
      return blocked ? [{ topic, partition: index, ...blocked }] : [];
    });
}

/** The worst thing that is known. `problems` are what the operator itself has found with the link. */
export function linkState(
  input: PairedLink,
  record: LinkRecord | undefined,
  copying: Copying | undefined,
  problems: Outcome[],
): State {
  const { link, pair } = input;
  if (!input.remote) return { state: "remoteMissing", cause: `Remote ${link.spec.remote} does not exist. Apply it.` };
  const clusterProblem =
    pair.find(({ problem }) => problem?.state === "stalled")?.problem ?? pair.find(({ problem }) => problem)?.problem;
  if (!record || !copying) {
    const problem = clusterProblem ?? problems.find(({ state }) => state === "stalled") ?? problems[0];
    return problem ? stateOfProblem(problem) : { state: "starting", cause: "Journalling the link." };
  }
  const stopper = problems.find(
    ({ state, reason }) => state === "stalled" && (stateNamed(reason) || reason === "NewerFormat"),
  );
  if (stopper) return stateOfProblem(stopper);
  if (isSealed(record)) return { state: "sealed", cause: sealCause(input, record) };
  if (isRestored(record)) return restoredState(record);
  if (clusterProblem && (!copying.isHeard || clusterProblem.state === "stalled")) return stateOfProblem(clusterProblem);
  return copying.state;
}

function restoredState(record: LinkRecord): State {
  const { flow, suspendedGrants, restore: { copied = 0, leftOut = 0, notes = [] } = {} } = record;
  if (suspendedGrants || hasDeferredSettings(record))
    return { state: "starting", cause: `All is copied. Opening the topics on ${flow.to} to writers again.` };
  const topics = listed(flow.topics.map(({ name }) => name));
  return {
    state: "restored",
    cause: `Restored ${counted(copied, "record")} of ${topics} on ${flow.to} from ${flow.from}${leftOut > 0 ? `, and left out ${leftOut} that arrived after restore.until` : ""}. ${[...notes, "This link can be deleted."].join(" ")}`,
  };
}

export function copyingState({ flow }: LinkRecord): State {
  return {
    state: "running",
    cause: `Copying ${counted(flow.topics.length, "topic")} from ${flow.from} to ${flow.to}.`,
  };
}

export function replicatorsState(input: PairedLink, record: LinkRecord, beats: Heartbeats, problems: Outcome[]): State {
  const behind = problems.find(({ reason }) => reason === "ProgressBehind");
  if (behind) return { state: "unknown", cause: behind.message };
  if (!beats.fresh) return silence(input, record, beats);

  const trouble = beats.snapshots.find((snapshot) => snapshot.trouble)?.trouble;
  if (trouble) {
    const state = STATE_OF_CODE[trouble.code]?.[trouble.side] ?? stateNamed(trouble.code) ?? "refused";
    const linked = record.flow.topics.find(({ name }) => name === trouble.topic);
    const on = trouble.side === "source" ? record.flow.from : record.flow.to;
    return {
      state,
      cause: `The replicator reports of ${on}: ${trouble.message}${linked ? ` ${howToAccept(linked)}` : ""}`,
    };
  }
  const [blocked, ...more] = blockedRecords(record, beats);
  if (blocked) {
    const { topic, partition, offset, reason } = blocked;
    const others = more.length > 0 ? `, as do ${counted(more.length, "other")}` : "";
    const [what, cure] =
      reason === "corruptSegment"
        ? [
            "is in a segment that is damaged or missing",
            "Put back a sound version of the object, or give the segment up",
          ]
        : ["was refused", "Make the topic accept it, or give it up"];
    const cause = `Offset ${offset} of ${topic}/${partition} ${what}, and that partition waits${others}. ${cure} by adding {topic: ${topic}, partition: ${partition}, offset: ${offset}} to spec.skip.`;
    return { state: stateNamed(reason) ?? "rejectedRecord", cause };
  }
  const { paused } = input.link.spec;
  const order = pauseOrder(paused, record.drills);
  if (paused && isPaused(order, input.now.ms)) {
    return { state: "paused", cause: `Paused${order?.until ? ` until ${order.until}` : ""}: ${paused.reason}` };
  }
  if (beats.snapshots.some(({ measures }) => !measures))
    return { state: "starting", cause: "The replicator is finding where to begin." };
  return copyingState(record);
}

function sealCause(input: PairedLink, { sealedBy, serving }: LinkRecord): string {
  const standby = otherSide(input.pair, serving);
  if (!input.goal)
    return `The move of epoch ${sealedBy} stopped copying, and its FailoverPlan is gone. Apply the plan again.`;
  const { problem } = standby;
  if (problem?.state === "stalled") return `The move of epoch ${sealedBy} stopped copying. ${problem.message}`;
  const awaited = problem ? ` It starts again by itself when ${standby.name} answers.` : "";
  return `The move of epoch ${sealedBy} stopped copying.${awaited}`;
}

function silence(input: PairedLink, record: LinkRecord, { snapshots, silentForMs }: Heartbeats): State {
  const { site, siteRefusal } = podsSide(input, record);
  if (siteRefusal) return { state: "destinationRefused", cause: siteRefusal };
  const where = site.unknown ?? `See ${describePods(input, record)}.`;
  if (snapshots.length < record.settings.replicas)
    return { state: "starting", cause: `Waiting for the replicator's first report. ${where}` };
  const since = silentForMs === undefined ? "since the operator began to listen" : `for ${formatDuration(silentForMs)}`;
  const cure = "A pod left Terminating on a dead node is replaced only after kubectl delete pod --force.";
  return { state: "unknown", cause: `The replicator has not reported ${since}. ${where} ${cure}` };
}

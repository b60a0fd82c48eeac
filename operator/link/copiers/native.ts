import type { PeerProgress, ReplicationOrder } from "../../../brokers/native.ts";
import { isDefined, sum } from "../../../common/collections.ts";
import { counted, listed } from "../../../common/text.ts";
import type { LinkStatus } from "../../../crds/schema/link-status.ts";
import type { LinkRecord } from "../../../replicator/link-record.ts";
import type { Action } from "../../decision.ts";
import { type Outcome, stalled, timeOf } from "../../kube/conditions.ts";
import { type Side, sideNamed } from "../../side.ts";
import { recoveryPointVerdict } from "../findings.ts";
import { remembered, unknownLag } from "../lag.ts";
import { modeOf } from "../modes.ts";
import type { PairedLink } from "../seen.ts";
import { copyingState, type State } from "../state.ts";
import type { Copier } from "./copier.ts";
import { isPartial, keepsGroups, type Mirrored, mirrored, ownName, topicNames } from "./mirrored.ts";
import { caveatsOf, describeOccupied, following, havePositions } from "./native-positions.ts";

/** Positions travel in snapshots that the brokers take now and then, so the last one may never arrive. */
const POSITIONS_PATIENCE_MS = 3000;

function isEmptied(progress: PeerProgress | undefined): boolean {
  return progress?.connected === true && progress.backlog === 0;
}

/** While the other side's records pour in, a replicator always has some to pass over. */
function isCaughtUp(progress: PeerProgress | undefined): boolean {
  return progress?.connected === true && (progress.backlog === 0 || progress.delaySeconds === 0);
}

/** Why copying must not be turned on for this topic, or cannot be relied on. */
function obstacleTo({ flow }: LinkRecord, topic: Mirrored): Outcome | undefined {
  const { pinned, forth, back, occupied, strangers } = topic;
  if (strangers.length > 0) {
    const others = listed(strangers);
    const message = `${flow.from} also replicates ${pinned.name} with ${others}. Brokers pass on no copies, so ${flow.to} would lack what is written there, and positions can stop moving. Replicate it between ${flow.to} and ${others} too, or end that replication.`;
    return stalled("ReplicatedElsewhere", message);
  }
  return occupied.length > 0 && !(forth && back)
    ? stalled("TargetHasConsumers", describeOccupied(flow, topic))
    : undefined;
}

/** The target goes first: a copy that arrived before its consumers' groups existed would be passed over. */
function start(seen: PairedLink, record: LinkRecord): Action[] {
  const { link, pair } = seen;
  const { follows } = modeOf(link);
  const [from, to] = [sideNamed(pair, record.flow.from), sideNamed(pair, record.flow.to)];
  return mirrored(seen, record).flatMap((topic): Action[] => {
    const { pinned, source, target, forth, back, occupied } = topic;
    const groups = topic.groups.filter((group) => !occupied.includes(group));
    const order = (on: Side, peer: Side, begin: ReplicationOrder["from"]): Action[] => [
      {
        do: "replicate",
        on: on.name,
        order: { topic: pinned.name, peer: ownName(peer), from: begin, groups, makesGroups: on === to },
      },
    ];
    // Once copying is on, a new group must be made on the target whatever else is wrong.
    if (!source || !target || (!(forth && back) && obstacleTo(record, topic))) return [];
    // Positions need copying both ways. Adopted records are old copies, and any others are stranded.
    if (follows && !(back && keepsGroups(target, groups)))
      return order(to, from, link.spec.adopt ? "attach" : "earliest");
    if (forth && keepsGroups(source, groups)) return [];
    // It attached to copying that was under way. If someone has ended that, the end is no place to start again.
    const wasUnderWay = pinned.from === "attach" && link.spec.from !== "attach";
    return order(from, to, wasUnderWay ? (follows ? "unconsumed" : "earliest") : pinned.from);
  });
}

function note(seen: PairedLink, record: LinkRecord): LinkRecord {
  const isDue = ({ pinned, forth }: Mirrored): boolean =>
    isPartial(pinned) && pinned.attachedMs === undefined && forth?.connected === true;
  const all = mirrored(seen, record);
  if (!all.some(isDue)) return record;
  const topics = all.map((it) => (isDue(it) ? { ...it.pinned, attachedMs: seen.now.ms } : it.pinned));
  return { ...record, flow: { ...record.flow, topics } };
}

function leaves(record: LinkRecord | undefined): string {
  return record?.sealedBy === undefined
    ? " Any copying that the brokers have begun goes on, with the rights that it needs."
    : " The brokers are still set to copy, but a move has taken their rights, so their backlog will grow. Give the Remote's users those rights again, or end the replication by hand.";
}

function stateOf(record: LinkRecord, topics: Mirrored[]): State {
  const obstacle = topics.map((topic) => obstacleTo(record, topic)).find(Boolean);
  if (obstacle) return { state: "refused", cause: obstacle.message };
  const { from, to } = record.flow;
  const names = (isSo: (topic: Mirrored) => boolean): string => listed(topicNames(topics.filter(isSo)));
  const [unset, apart] = [names(({ forth }) => !forth), names(({ forth }) => !forth?.connected)];
  if (unset) return { state: "starting", cause: `Having ${from} copy ${unset} to ${to}.` };
  if (!apart) return copyingState(record);
  const cure = `If this lasts, check that the brokers of ${from} can reach ${to} and trust its certificate. They may keep an earlier address or token until they restart.`;
  return { state: "disconnected", cause: `${from} is not connected to ${to} for ${apart}. ${cure}` };
}

function lagOf(seen: PairedLink, record: LinkRecord, topics: Mirrored[]): LinkStatus {
  const backlogs = topics.map(({ forth, strangers }) =>
    forth?.connected && strangers.length === 0 ? forth.backlog : undefined,
  );
  const delays = topics.map(({ forth }) => forth?.delaySeconds);
  if (record.sealedBy !== undefined || !backlogs.every(isDefined) || !delays.every(isDefined))
    return unknownLag(seen, record);
  const lag = { lagRecords: sum(backlogs), lagSeconds: Math.ceil(Math.max(0, ...delays)) };
  return {
    ...lag,
    dataAtRisk: `${counted(lag.lagRecords, "record")} (${lag.lagSeconds}s), a producer's batch counting as one`,
    lastMeasured: remembered(seen, { ...lag, time: timeOf(seen.now.ms) }),
  };
}

export const native: Copier = {
  keepsCheckpoints: false,
  leaves,
  note,
  start,

  objection(seen, record) {
    const {
      link: { spec },
      plan,
    } = seen;
    const field = (["paused", "maxBytesPerSecond", "skip", "pod"] as const).find((it) => spec[it] !== undefined);
    const why = "These brokers copy by themselves";
    if (field || spec.replicas > 1)
      return stalled("InvalidSpec", `${why}, with no pods. Remove spec.${field ?? "replicas"}.`);
    if (plan?.spec.strandedRecords !== "divert")
      return (
        record &&
        mirrored(seen, record)
          .map((topic) => obstacleTo(record, topic))
          .find(Boolean)
      );
    return stalled(
      "InvalidSpec",
      `${why}, and cannot divert. Remove strandedRecords from FailoverPlan ${plan.metadata.name}.`,
    );
  },

  report(seen, record) {
    const topics = mirrored(seen, record);
    const figures = lagOf(seen, record, topics);
    return {
      state: stateOf(record, topics),
      isHeard: false,
      figures: { ...figures, groups: new Set(topics.flatMap(({ groups }) => groups.map(({ name }) => name))).size },
      verdicts: {
        RecoveryPointMet: recoveryPointVerdict(seen, figures.lagSeconds),
        ...(modeOf(seen.link).follows && { FollowingAcks: following(seen, record, topics) }),
        NothingLost: [undefined, "NotCounted", "The brokers do not count what expires before it is copied."],
      },
      caveats: caveatsOf(record, topics),
      isDrained: (epoch) =>
        record.drainFor === epoch && topics.every(({ source, forth }) => source?.producers === 0 && isEmptied(forth)),
      isPositioned: (_, waitedMs) =>
        topics.every(({ target, groups }) => keepsGroups(target, groups)) &&
        (waitedMs >= POSITIONS_PATIENCE_MS || topics.every(havePositions)),
      hasRecovered: topics.every(({ back }) => isCaughtUp(back)),
      protects: figures.lagRecords !== undefined,
    };
  },
};

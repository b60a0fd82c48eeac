import type { PeerProgress, Replication, ReplicationOrder } from "../../../brokers/native.ts";
import { isDefined, sum } from "../../../common/collections.ts";
import { coveredBy } from "../../../common/patterns.ts";
import { counted, listed } from "../../../common/text.ts";
import type { LinkStatus } from "../../../crds/schema/link-status.ts";
import type { FlowTopic, LinkRecord } from "../../../replicator/link-record.ts";
import type { Action } from "../../decision.ts";
import { stalled, timeOf } from "../../kube/conditions.ts";
import { type Side, sideNamed } from "../../side.ts";
import { recoveryPointVerdict, type Verdict } from "../findings.ts";
import { remembered, unknownLag } from "../lag.ts";
import { modeOf } from "../modes.ts";
import type { PairedLink } from "../seen.ts";
import { copyingState, type State } from "../state.ts";
import type { Copier } from "./copier.ts";

/** Positions travel in snapshots that the brokers take now and then, so the last one may never arrive. */
const POSITIONS_PATIENCE_MS = 3000;

/** One topic, as far as both sides tell. */
interface Mirrored {
  pinned: FlowTopic;
  source: Replication | undefined;
  target: Replication | undefined;
  forth: PeerProgress | undefined;
  back: PeerProgress | undefined;
  /** The source's groups whose positions are to be kept in step. */
  groups: string[];
}

function mirrored({ link, pair }: PairedLink, { flow }: LinkRecord): Mirrored[] {
  const [from, to] = [sideNamed(pair, flow.from), sideNamed(pair, flow.to)];
  const patterns = modeOf(link).follows ? link.spec.groups : [];
  return flow.topics.map((pinned) => {
    const [source, target] = [from, to].map(({ facts }) => facts?.topics.get(pinned.name)?.value?.replication);
    const groups = [...(source?.groups.keys() ?? [])].filter((name) => coveredBy(patterns, name));
    return {
      pinned,
      source,
      target,
      forth: source?.peers.get(ownName(to)),
      back: target?.peers.get(ownName(from)),
      groups,
    };
  });
}

function ownName({ facts }: Side): string {
  return facts?.info.self?.name ?? "";
}

function keepsGroups(replication: Replication | undefined, groups: string[]): boolean {
  return groups.every((name) => replication?.groups.get(name)?.replicated);
}

function isEmptied(progress: PeerProgress | undefined): boolean {
  return progress?.connected === true && progress.backlog === 0;
}

/** While the other side's records pour in, a replicator always has some to pass over. */
function isCaughtUp(progress: PeerProgress | undefined): boolean {
  return progress?.connected === true && (progress.backlog === 0 || progress.delaySeconds === 0);
}

/** The target goes first: a copy that arrived before its consumers' groups existed would be passed over. */
function start(seen: PairedLink, record: LinkRecord): Action[] {
  const { link, pair } = seen;
  const [from, to] = [sideNamed(pair, record.flow.from), sideNamed(pair, record.flow.to)];
  return mirrored(seen, record).flatMap(({ pinned, source, target, forth, back, groups }): Action[] => {
    const order = (on: Side, peer: Side, begin: ReplicationOrder["from"]): Action[] => [
      { do: "replicate", on: on.name, order: { topic: pinned.name, peer: ownName(peer), from: begin, groups } },
    ];
    if (!source || !target) return [];
    // Positions need copying both ways. Adopted records are old copies, and any others are stranded.
    if (modeOf(link).follows && !(back && keepsGroups(target, groups)))
      return order(to, from, link.spec.adopt ? "attach" : "earliest");
    return forth && keepsGroups(source, groups) ? [] : order(from, to, pinned.from);
  });
}

function stateOf(record: LinkRecord, topics: Mirrored[]): State {
  const { from, to } = record.flow;
  const names = (isSo: (topic: Mirrored) => boolean): string => listed(topics.filter(isSo).map((it) => it.pinned.name));
  const [unset, apart] = [names(({ forth }) => !forth), names(({ forth }) => !forth?.connected)];
  if (unset) return { state: "starting", cause: `Having ${from} copy ${unset} to ${to}.` };
  if (!apart) return copyingState(record);
  const cure = `If this lasts, check that the brokers of ${from} can reach ${to} and trust its certificate. They may keep an earlier address or token until they restart.`;
  return { state: "disconnected", cause: `${from} is not connected to ${to} for ${apart}. ${cure}` };
}

function lagOf(seen: PairedLink, record: LinkRecord, topics: Mirrored[]): LinkStatus {
  const backlogs = topics.map(({ forth }) => (forth?.connected ? forth.backlog : undefined));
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

function following({ flow }: LinkRecord, topics: Mirrored[]): Verdict {
  if (topics.some(({ source, target }) => !source || !target))
    return [undefined, "NotReported", "The groups cannot be compared now."];
  const stale = topics.filter(
    ({ source, target, back, groups }) => !back?.connected || ![source, target].every((it) => keepsGroups(it, groups)),
  );
  if (stale.length === 0)
    return [true, "Following", `What is consumed on ${flow.from} is marked consumed on ${flow.to}.`];
  const message = `The positions in ${listed(stale.map(({ pinned }) => pinned.name))} are not kept in step on ${flow.to} yet, which needs its brokers to reach ${flow.from} too.`;
  return [false, "PositionsFailing", message];
}

function havePositions({ source, target, groups }: Mirrored): boolean {
  const backlogOf = (of: Replication | undefined, name: string): number => of?.groups.get(name)?.backlog ?? Number.NaN;
  return groups.every((name) => backlogOf(target, name) <= backlogOf(source, name));
}

function caveatsOf({ flow }: LinkRecord): string[] {
  const rough = "The brokers carry consumers' positions over only roughly, so even a planned move can repeat records.";
  // A turn attaches too, but to a side that has it all.
  const partial = flow.topics.filter(({ from, earlier }) => from === "attach" && !earlier).map(({ name }) => name);
  if (partial.length === 0) return [rough];
  const gap = `${flow.to} lacks what ${listed(partial)} held when this copy began, and a move would skip any of it that is still unconsumed.`;
  return [gap, rough];
}

export const native: Copier = {
  keepsCheckpoints: false,
  leaves: " The brokers go on copying, with the rights that they need for it.",
  start,

  objection({ link: { spec }, plan }) {
    const field = (["paused", "maxBytesPerSecond", "skip", "pod"] as const).find((it) => spec[it] !== undefined);
    const why = "These brokers copy by themselves";
    if (field || spec.replicas > 1)
      return stalled("InvalidSpec", `${why}, with no pods. Remove spec.${field ?? "replicas"}.`);
    if (plan?.spec.strandedRecords !== "divert") return undefined;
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
      figures: { ...figures, groups: new Set(topics.flatMap(({ groups }) => groups)).size },
      verdicts: {
        RecoveryPointMet: recoveryPointVerdict(seen, figures.lagSeconds),
        ...(modeOf(seen.link).follows && { FollowingAcks: following(record, topics) }),
        NothingLost: [undefined, "NotCounted", "The brokers do not count what expires before it is copied."],
      },
      caveats: caveatsOf(record),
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

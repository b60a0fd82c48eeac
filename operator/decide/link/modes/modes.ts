import type { Traits } from "../../../../brokers/api/traits.ts";
import { unique } from "../../../../common/collections.ts";
import type { Link } from "../../../../crds/schema/link.ts";
import type { LinkMode } from "../../../../crds/schema/link-status.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import type { Side } from "../../model/side.ts";
import { withPrefixedNames } from "./restores.ts";

interface Mode {
  /** Whether a plan can move the link. Such a link answers for its topics on both sides, whichever way it runs. */
  canFailOver: boolean;
  copies: boolean;
  /** Whether the target's consumers take over from the source's. */
  syncsPositions: boolean;
  /** Whether the link has a flow in each direction. */
  twoWay: boolean;
}

const MODES: Record<LinkMode, Mode> = {
  standby: { canFailOver: true, copies: true, syncsPositions: true, twoWay: false },
  metadataOnly: { canFailOver: true, copies: false, syncsPositions: false, twoWay: false },
  readReplica: { canFailOver: false, copies: true, syncsPositions: false, twoWay: false },
  activeActive: { canFailOver: false, copies: true, syncsPositions: false, twoWay: true },
};

export function modeOf({ spec }: Pick<Link, "spec">): Mode {
  return MODES[spec.mode];
}

/**
 * The link with its spec made explicit: topic names in the driver's full spelling and with a restore's prefix, and
 * `readReplica` as the mode of a link to a bucket, since a bucket can never be promoted.
 */
export function normalize(written: Link, drivers: Traits[]): Link {
  const link = withPrefixedNames(written);
  const { spec } = link;
  const { fullName } = drivers.find((it) => it.fullName) ?? {};
  const archives = spec.mode === "standby" && drivers.some(({ servesApplications }) => !servesApplications);
  if (!fullName && !archives) return link;
  const topics = fullName ? unique(spec.topics.map(fullName)) : spec.topics;
  // An entry that begins with * is meant for every namespace, and not for the default one.
  const exclude = spec.exclude?.map((name) => (fullName && !name.startsWith("*") ? fullName(name) : name));
  return { ...link, spec: { ...spec, topics, exclude, mode: archives ? "readReplica" : spec.mode } };
}

/**
 * The traits that a flow goes by. The source says what is worth reading, and the target what a topic needs to take it.
 */
export function flowTraits(link: Link, source: Side, target: Side): Traits | undefined {
  const [from, to] = [source.broker?.traits, target.broker?.traits];
  if (!from || !to) return undefined;
  const { copies, syncsPositions } = modeOf(link);
  return {
    ...from,
    defaultStart: syncsPositions ? from.defaultStart : "earliest",
    minimumRetentionMs: copies ? from.minimumRetentionMs : 0,
    // Brokers that copy by themselves defer no setting, and use `standbySettings` to keep the target's own.
    standbySettings: copies || to.hasNativeReplication ? to.standbySettings : (settings) => settings,
  };
}

/** Why these two clusters cannot do what the link asks. */
export function modeProblem(link: Link, source: Side, target: Side): Outcome | undefined {
  const { mode, restore } = link.spec;
  const [from, to] = [source.broker?.traits, target.broker?.traits];
  if (!from || !to) return undefined;
  if (mode !== "readReplica" && [from, to].some(({ servesApplications }) => !servesApplications))
    return stalled("InvalidSpec", `No application can use a bucket, so it cannot be ${mode}. Use mode: readReplica.`);
  if (restore && !from.isRestorable)
    return stalled("InvalidSpec", `A restore reads a bucket, and ${source.name} is none. Correct spec.source.`);
  if (modeOf(link).twoWay && !from.marksOrigin) return cannotMarkOrigin(`${source.name} cannot mark a record's origin`);
  return undefined;
}

export const ONE_TOPIC_PER_ORIGIN =
  "Give each side a topic of its own, and copy each to the other with a link of mode readReplica.";

export function cannotMarkOrigin(why: string): Outcome {
  return stalled(
    "WouldEcho",
    `${why}, so a topic copied both ways would be copied back and forth for ever. ${ONE_TOPIC_PER_ORIGIN}`,
  );
}

/** What a link record keeps of the kind of link that began it. */
export function kindOf({ metadata, spec }: Link): Pick<LinkRecord, "mode" | "restore"> {
  const until = spec.restore?.until;
  return {
    mode: spec.mode === "standby" ? undefined : spec.mode,
    restore: spec.restore && {
      uid: metadata.uid,
      untilMs: until === undefined ? undefined : Date.parse(until),
      prefix: spec.restore.prefix,
    },
  };
}

/** Whether the record was left by an earlier link of this name, with another mode or direction, or another restore. */
export function belongsToEarlierLink(record: LinkRecord, link: Link): boolean {
  const { mode, restore } = kindOf(link);
  const isReversed = !modeOf(link).canFailOver && record.flow.from !== link.spec.source;
  return record.mode !== mode || record.restore?.uid !== restore?.uid || isReversed;
}

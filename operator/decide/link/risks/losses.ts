import { sum } from "../../../../common/collections.ts";
import { counted } from "../../../../common/text.ts";
import type { Reason } from "../../../../crds/reasons.ts";
import { isListedReason } from "../../../../crds/reasons.ts";
import type { LinkStatus } from "../../../../crds/schema/link-status.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { TopicLosses } from "../../../../pod-contract/losses.ts";
import type { DecidedCondition } from "../../model/conditions.ts";
import { condition } from "../../model/conditions.ts";
import { sideNamed } from "../../model/side.ts";
import type { Copier } from "../model/copier.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";
import { howToWaive, isWaived, type Risk } from "../model/risk.ts";
import { unreadProgress } from "../model/unread-progress.ts";
import { countingAll } from "../stranded/totals.ts";
import { isRebuilt, NOTHING } from "../topics/rebuilt.ts";

const CLUSTER_REPLACED = "ClusterReplaced";
const MAX_NAMED = 3;

type Counts = NonNullable<LinkStatus["records"]>;

/** The kinds of loss that the link counts, gravest first. */
const KINDS: {
  reason: Reason;
  total: Exclude<keyof TopicLosses, "topic">;
  describe(count: number, of: string): string;
}[] = [
  {
    reason: "TopicReplaced",
    total: "replacedTopics",
    describe: (count, of) =>
      `An unknown number of records of ${of} were given up, by ${counted(count, "replacement")}.`,
  },
  {
    reason: "RecordsDropped",
    total: "dropped",
    describe: (count, of) =>
      `${counted(count, "record")} of ${of} expired, were purged or were unreadable before being copied.`,
  },
  {
    reason: "RecordsSkipped",
    total: "skipped",
    describe: (count, of) => `${counted(count, "record")} of ${of} were skipped.`,
  },
];

interface Loss {
  reason: Reason;
  /** The topic or the cluster. The link's own name stands for topics that were not recorded. */
  name: string;
  /** Rises with each further loss of this kind and name. */
  count: number;
  message: string;
}

/** Whether the link's counts are up to date. The pods' share of them is in the target's progress journal. */
function isCounted(input: PairedLink, record: LinkRecord): boolean {
  const target = sideNamed(input.pair, record.flow.to);
  return target.facts !== undefined && !unreadProgress(input, record) && !isRebuilt(record, target);
}

function byTopic(input: PairedLink, record: LinkRecord): TopicLosses[] {
  const progress = flowProgress(input, record);
  return countingAll(record, progress).losses ?? [];
}

function rebuildLosses({ rebuilds = [] }: LinkRecord): Loss[] {
  const lossy = rebuilds.filter(({ lost }) => lost !== NOTHING);
  const latest = lossy.filter((it) => it === lossy.find(({ cluster }) => cluster === it.cluster));
  return latest.map(({ cluster, time, lost }) => ({
    reason: CLUSTER_REPLACED,
    name: cluster,
    count: Math.floor(Date.parse(time) / 1000),
    message: `${cluster} was rebuilt. Lost with it: ${lost}.`,
  }));
}

/** Every loss so far, gravest first. Without `counts`, only the losses whose topic is known. */
function lossesOf(input: PairedLink, record: LinkRecord, counts: Counts | undefined): Loss[] {
  const rebuilds = rebuildLosses(record);
  const topics = byTopic(input, record);
  const losses = KINDS.flatMap(({ reason, total, describe }) => {
    const named = topics.map((it) => ({
      reason,
      name: it.topic,
      count: it[total],
      message: describe(it[total], it.topic),
    }));
    // The topics that went with a rebuilt cluster are part of that loss.
    const isRebuilds = total === "replacedTopics" && rebuilds.length > 0;
    const rest = isRebuilds ? 0 : (counts?.[total] ?? 0) - sum(named.map(({ count }) => count));
    const name = `link/${input.link.metadata.name}`;
    return [...named, { reason, name, count: rest, message: describe(rest, "topics that were not recorded") }];
  });
  return [...rebuilds, ...losses.filter(({ count }) => count > 0)];
}

/**
 * A loss with the subject by which it can be waived. A waiver must not cover a later loss, so one that gives only the
 * name covers what had been lost when the operator first saw the waiver. A loss beyond that has a subject with the
 * count in it.
 */
function asWaivable({ waivedLosses }: LinkRecord, { reason, name, count, message }: Loss): Risk {
  const covered = waivedLosses?.find((it) => it.reason === reason && it.topic === name)?.count;
  const isNameEnough = !name.includes("/") && (covered === undefined || count <= covered);
  return { reason, subject: isNameEnough ? name : `${name}@${count}`, message };
}

/** The link record, noting for each new waiver of a loss how much had been lost by then. */
function withWaivedLosses(input: PairedLink, record: LinkRecord): LinkRecord {
  const { waivedLosses = [], flow } = record;
  const fresh = (input.goal?.waivers ?? []).filter(
    ({ reason, subject }) =>
      isLossReason(reason) && !waivedLosses.some((it) => it.reason === reason && it.topic === subject),
  );
  if (fresh.length === 0 || !isCounted(input, record)) return record;
  const losses = lossesOf(input, record, undefined);
  // Names that have lost nothing yet are noted too, or a waiver written beforehand would cover their first loss.
  const names = new Set([flow.from, flow.to, ...[...flow.topics, ...losses].map(({ name }) => name)]);
  const noted = fresh
    .filter(({ subject }) => names.has(subject))
    .map(({ reason, subject }) => ({
      reason,
      topic: subject,
      count: losses.find((it) => it.reason === reason && it.name === subject)?.count ?? 0,
    }));
  return noted.length > 0 ? { ...record, waivedLosses: [...waivedLosses, ...noted] } : record;
}

function waivable(
  input: PairedLink,
  record: LinkRecord,
  counts: Counts | undefined,
): Record<"open" | "waived", Risk[]> {
  const all = lossesOf(input, record, counts).map((loss) => asWaivable(record, loss));
  return { open: all.filter((it) => !isWaived(input.goal, it)), waived: all.filter((it) => isWaived(input.goal, it)) };
}

function describeLosses(losses: Risk[]): string {
  const more = losses.length > MAX_NAMED ? [`There are ${losses.length - MAX_NAMED} more such losses.`] : [];
  return [...losses.slice(0, MAX_NAMED).map(({ message }) => message), ...more].join(" ");
}

/** The condition NothingLost. `counts` are absent if they have never been read. */
export function lossCondition(input: PairedLink, record: LinkRecord, counts: Counts | undefined): DecidedCondition {
  const nothingLost = (holds: boolean | undefined, reason: Reason, message: string): DecidedCondition =>
    condition("NothingLost", holds, reason, message);
  if (!counts) return nothingLost(undefined, "NotCounted", "The counts cannot be read.");

  // While the target cannot be read, `counts` are the last that were read, and only the last condition names their
  // topics.
  const last = input.link.status?.conditions?.find(({ type }) => type === "NothingLost");
  const hasStaleLosses = !isCounted(input, record) && counts.dropped + counts.skipped > 0;
  if (hasStaleLosses && last && last.status !== "Unknown")
    return nothingLost(last.status === "True", isListedReason(last.reason) ? last.reason : "NotCounted", last.message);

  const { open, waived } = waivable(input, record, counts);
  const [first] = open;
  if (first?.reason === CLUSTER_REPLACED) return nothingLost(false, first.reason, first.message);
  if (first)
    return nothingLost(
      false,
      first.reason,
      input.goal ? `${describeLosses(open)} ${howToWaive(first)}` : describeLosses(open),
    );
  if (waived.length > 0)
    return nothingLost(true, "LossesWaived", `Nothing is lost but what the plan waives. ${describeLosses(waived)}`);
  return nothingLost(true, "NothingLost", "No record has been dropped or skipped.");
}

/** `copier`, with its losses open to waivers. A past loss blocks no move, so only a waived one is listed as a risk. */
export function waivingLosses(copier: Copier): Copier {
  return {
    ...copier,
    note: (input, record) => withWaivedLosses(input, copier.note?.(input, record) ?? record),
    report(input, record, problems) {
      const copying = copier.report(input, record, problems);
      const { open, waived } = waivable(input, record, copying.figures.records);
      const rebuilds = open.filter(({ reason }) => reason === CLUSTER_REPLACED);
      return {
        ...copying,
        caveats: [...copying.caveats, ...rebuilds.map((it) => `${it.message} ${howToWaive(it)}`)],
        risks: [...(copying.risks ?? []), ...waived],
      };
    },
  };
}

export function isLossReason(reason: string): boolean {
  return reason === CLUSTER_REPLACED || KINDS.some((kind) => kind.reason === reason);
}

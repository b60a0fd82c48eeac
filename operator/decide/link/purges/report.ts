import { formatDuration } from "../../../../common/duration.ts";
import { counted } from "../../../../common/text.ts";
import { timeOf } from "../../../../common/time.ts";
import type { LinkStatus } from "../../../../crds/schema/link-status.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Shortening } from "../../../../pod-contract/purges.ts";
import type { DecidedCondition } from "../../model/conditions.ts";
import { condition } from "../../model/conditions.ts";
import type { PairedLink } from "../model/input.ts";
import type { Risk } from "../model/risk.ts";
import { dueBelow } from "./deletions.ts";
import { PURGE_DELAY_MS } from "./timing.ts";
import { followsAtOnce, followsPurges, isUnpurged, offsetsBelow, type PurgeTopic, purgeTopics } from "./topics.ts";

const MAX_LISTED = 50;

type Shown = NonNullable<LinkStatus["purges"]>[number];

export interface PurgeReport {
  shown: LinkStatus["purges"];
  /** Undefined for a link that follows no purges. */
  followed: DecidedCondition | undefined;
  caveats: string[];
  risks: Risk[];
}

function limitsOf({ retentionMs, capBytes, compacts }: Shortening): string {
  const limits = [
    retentionMs !== undefined && formatDuration(retentionMs),
    capBytes !== undefined && counted(capBytes, "byte"),
    compacts && "the last value of each key",
  ];
  return limits.filter(Boolean).join(" and ");
}

/** A topic's pending purges, oldest first. Each deletion counts only the records that the deletions before it leave. */
function pendingOf(topic: PurgeTopic): Shown[] {
  const { deletions = [], shortening } = topic.known ?? {};
  const timed = (seenMs: number): Shown => ({
    topic: topic.linked.name,
    seenTime: timeOf(seenMs),
    dueTime: timeOf(seenMs + PURGE_DELAY_MS),
  });
  const upTo = (count: number): number => {
    const below = topic.gone.map((_, index) =>
      Math.max(0, ...deletions.slice(0, count).map((it) => it.below[index] ?? 0)),
    );
    return offsetsBelow(topic, below);
  };
  const pending = deletions.map(({ seenMs }, index) => ({ ...timed(seenMs), records: upTo(index + 1) - upTo(index) }));
  const shorter = shortening && !shortening.cancelled ? [shortening] : [];
  return [...pending, ...shorter.map((it) => ({ ...timed(it.seenMs), retention: limitsOf(it) }))];
}

function howToCancel({ link }: PairedLink, pending: Shown[]): string {
  const seenBy = pending
    .map(({ seenTime }) => seenTime)
    .sort()
    .at(-1);
  return `add {topic: ${pending[0]?.topic}, seenBy: "${seenBy}"} to spec.cancelPurges of ReplicationLink ${link.metadata.name}.`;
}

function notice(input: PairedLink, { flow }: LinkRecord, pending: Shown[]): string {
  const records = pending.reduce((total, it) => total + (it.records ?? 0), 0);
  const retention = pending.find((it) => it.retention)?.retention;
  const effects = [
    ...(records > 0 ? [`deletes up to ${counted(records, "record")}`] : []),
    ...(retention ? [`cuts its retention to ${retention}`] : []),
  ];
  const dueTime = pending.map((it) => it.dueTime).sort()[0];
  const when = input.goal ? `at a planned move, or else from ${dueTime}` : `from ${dueTime}`;
  return `${pending[0]?.topic} was purged on ${flow.from}. ${flow.to} follows, and ${effects.join(" and ")}, ${when}. To keep the records, ${howToCancel(input, pending)}`;
}

/** The purges that the target has yet to follow, and those that it cannot. `isHeard` is whether the replicators report. */
export function purgeReport(input: PairedLink, record: LinkRecord, isHeard: boolean): PurgeReport {
  const { from, to, topics } = record.flow;
  const readable = purgeTopics(input, record);
  const shown: Shown[] = [];
  const caveats: string[] = [];
  const risks: Risk[] = [];
  const refusals: string[] = [];
  for (const topic of readable.filter((it) => !isUnpurged(it))) {
    const { name } = topic.linked;
    const pending = pendingOf(topic);
    const deletes = pending.some(({ records }) => records) || offsetsBelow(topic, dueBelow(topic)) > 0;
    const refusal = deletes && topic.target.purging?.refusal;
    shown.push(...pending);
    if (refusal) {
      const cause = `${name} was purged on ${from}, and ${to} cannot follow. ${refusal}`;
      const message = followsAtOnce(topic)
        ? cause
        : `${cause} To keep the records instead, ${howToCancel(input, pending)}`;
      refusals.push(message);
      // What is left in a repartition topic lies behind the application's position, so it only takes up space.
      if (!followsAtOnce(topic)) risks.push({ reason: "PurgeRefused", subject: name, message });
    } else if (pending.length > 0) caveats.push(notice(input, record, pending));
  }

  const decide = (): DecidedCondition => {
    const [first, ...others] = [...refusals, ...caveats];
    const more = others.length > 0 ? ` See status.purges for ${counted(others.length, "other topic")}.` : "";
    if (first)
      return condition("PurgesFollowed", false, refusals.length > 0 ? "PurgeRefused" : "PurgePending", first + more);
    if (!isHeard || readable.length < topics.length)
      return condition("PurgesFollowed", undefined, "NotCompared", "The topics cannot be compared now.");
    return condition("PurgesFollowed", true, "NothingPending", `No purge is waiting to reach ${to}.`);
  };
  return {
    shown: shown.length > 0 ? shown.slice(0, MAX_LISTED) : undefined,
    followed: followsPurges(input, record) ? decide() : undefined,
    caveats,
    risks,
  };
}

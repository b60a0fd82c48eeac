import { groupBy, unique, unlessEmpty } from "../../../../common/collections.ts";
import { digest } from "../../../../common/json.ts";
import { timeOf } from "../../../../common/time.ts";
import type { Resource } from "../../../../crds/schema/common.ts";
import { DEALT_WITH_ANNOTATION, type Enforced } from "../../../../crds/schema/enforced.ts";
import type { Now } from "../decision.ts";
import { identityOf } from "../identity.ts";
import { ownerKey } from "../owner-record.ts";
import { type BrokerFacts, type Pair, sideNamed } from "../side.ts";

/*
 * A broker does not say who changed it, so a rival shows only in its effect: something that was seen in force is no
 * longer so, although Understudy still wants exactly the same. `status.enforced` is the memory that this needs.
 */

/**
 * How long after a change is first seen in force it may still seem undone. One broker of a cluster can be behind the
 * others, and a controller that has just been paused may finish the pass that it had begun.
 */
const SETTLING_MS = 15_000;
/**
 * A broker that was stalled during a change shows the state from before it for a moment as it wakes. So on a cluster of
 * several brokers, a change that is younger than this has to be seen undone twice.
 */
const LONGEST_STALL_MS = 5 * 60_000;
/**
 * How long a conflict is shown after it was last seen. The rival will repeat its change at its next pass, and the
 * conflict must stay in view until then. Flux's usual interval is 10 minutes, and the brokers' operators' are shorter.
 */
export const SHOWN_FOR_MS = 15 * 60_000;
/** Sightings that are closer together than this are of one pass of the rival. */
const ONE_PASS_MS = 10_000;
const MOST_SUBJECTS = 10;
/** What `excused` is on a rebuilt cluster until a grant returns. It equals no digest. */
const NONE_EXCUSED_YET = "";

/** One thing that a resource keeps in force on one side, as that side was just observed. */
export interface Enforcement extends Pick<Enforced, "cluster" | "kind"> {
  /** Everything on which it depends what must be in force, and no secret. Undefined if nothing must be. */
  wanted: unknown;
  /** The users or topics for which it is not in force. */
  unmet: string[];
  /** What is there, where that can differ and still be in force. If this has not changed, nothing was undone. */
  found?: unknown;
  /** For a fence, the grants that it has yet to revoke. */
  returned?: unknown;
}

type Undone = NonNullable<Enforced["undone"]>;

/** What `nextEnforced` needs of a resource's input. */
export interface Enforcer {
  resource: Resource<unknown, { enforced?: Enforced[] | undefined }>;
  pair: Pair;
  now: Now;
}

/** A resource's next `status.enforced`. An entry that has no enforcement could not be observed, and is kept. */
export function nextEnforced({ resource, pair, now }: Enforcer, enforcements: Enforcement[]): Enforced[] | undefined {
  const keyOf = ({ cluster, kind }: Pick<Enforced, "cluster" | "kind">): string => `${cluster} ${kind}`;
  const entries = new Map(resource.status?.enforced?.map((entry) => [keyOf(entry), entry]));
  const owner = ownerKey(resource.metadata.namespace, pair);
  // The two directions of an active-active link share their entries.
  for (const [key, [first, ...others]] of groupBy(enforcements, keyOf)) {
    const facts = first && sideNamed(pair, first.cluster).facts;
    if (!facts) continue;
    // A rebuilt cluster, a takeover and an upgrade each begin afresh.
    const { release, cannotManage } = facts.info;
    const context = [identityOf(facts), facts.control.get(owner)?.version, release, cannotManage];
    entries.set(key, nextEntry(entries.get(key), others.reduce(merged, first), { facts, context, now }));
  }
  const next = [...entries.values()]
    .map((entry) => {
      const { undone, cluster } = entry;
      const hasStopped = undone && sideNamed(pair, cluster).facts && now.ms - Date.parse(undone.time) >= SHOWN_FOR_MS;
      return hasStopped || isDealtWith(resource, entry, now) ? { ...entry, undone: undefined } : entry;
    })
    .filter(({ wanted, undone }) => wanted ?? undone);
  return unlessEmpty(next);
}

/** Whether a person has said, since this was last undone, that the rival is stopped. A time to come does not count yet. */
export function isDealtWith({ metadata }: Resource, { undone }: Enforced, now: Now): boolean {
  const dealtWithMs = Date.parse(metadata.annotations?.[DEALT_WITH_ANNOTATION]?.trim() ?? "");
  return undone !== undefined && Date.parse(undone.time) <= dealtWithMs && dealtWithMs <= now.ms;
}

function merged(one: Enforcement, other: Enforcement): Enforcement {
  if (other.wanted === undefined) return one;
  if (one.wanted === undefined) return other;
  const found = one.found === undefined ? undefined : [one.found, other.found];
  return { ...one, wanted: [one.wanted, other.wanted], unmet: [...one.unmet, ...other.unmet], found };
}

function nextEntry(
  before: Enforced | undefined,
  enforcement: Enforcement,
  { facts, context, now }: { facts: BrokerFacts; context: unknown; now: Now },
): Enforced {
  const { cluster, kind, unmet } = enforcement;
  if (enforcement.wanted === undefined) return { cluster, kind, undone: before?.undone };
  const entry = carriedOver(before, enforcement, facts, context);
  const found = enforcement.found === undefined ? undefined : digest(enforcement.found);
  if (unmet.length === 0) return seenInForce(entry, found, now);

  const isUnchanged = found !== undefined && found === entry.found;
  if (msSince(entry.sinceTime, now) < SETTLING_MS || isUnchanged) return entry;
  if (mayBeBehind(entry, facts, now)) return { ...entry, doubtedTime: entry.doubtedTime ?? timeOf(now.ms) };
  return excusedOnce(entry, enforcement) ?? { ...entry, undone: { ...sighted(entry.undone, unmet, now), found } };
}

/** The entry for what is wanted now. Its times start again when that changes. */
function carriedOver(
  before: Enforced | undefined,
  { cluster, kind, ...enforcement }: Enforcement,
  facts: BrokerFacts,
  context: unknown,
): Enforced {
  const wanted = digest([enforcement.wanted, context]);
  const { sinceTime, doubtedTime } = before?.wanted === wanted ? before : {};
  const identity = kind === "fence" ? identityOf(facts) : undefined;
  const isRebuilt = before?.identity !== undefined && before.identity !== identity;
  const excused = isRebuilt ? NONE_EXCUSED_YET : before?.excused;
  return { ...before, cluster, kind, wanted, sinceTime, doubtedTime, identity, excused };
}

function seenInForce(entry: Enforced, found: string | undefined, now: Now): Enforced {
  // Settings that were set on the standby just before the source are now the ones that are wanted.
  const undone = found !== undefined && found === entry.undone?.found ? undefined : entry.undone;
  return { ...entry, sinceTime: entry.sinceTime ?? timeOf(now.ms), found, undone };
}

/** Whether one broker of several, waking from a stall, could explain what was seen. */
function mayBeBehind({ sinceTime, doubtedTime, undone }: Enforced, facts: BrokerFacts, now: Now): boolean {
  const isYoung = msSince(sinceTime, now) < LONGEST_STALL_MS;
  return facts.info.nodes > 1 && isYoung && !undone && msSince(doubtedTime, now) < ONE_PASS_MS;
}

/**
 * The entry with the returned grants excused, if they can be. The ledger of a rebuilt cluster lists grants that were
 * taken from its predecessor, and a person will make those once more. Only a rival makes the same ones twice.
 */
function excusedOnce(entry: Enforced, { returned }: Enforcement): Enforced | undefined {
  const wasRebuilt = entry.excused !== undefined;
  if (!wasRebuilt || entry.excused === digest(returned)) return undefined;
  return { ...entry, sinceTime: undefined, excused: digest(returned) };
}

function msSince(time: string | undefined, now: Now): number {
  return time ? now.ms - Date.parse(time) : 0;
}

function sighted(before: Undone | undefined, unmet: string[], now: Now): Undone {
  const time = timeOf(now.ms);
  const subjects = unique([...unmet.toSorted(), ...(before?.subjects ?? [])]).slice(0, MOST_SUBJECTS);
  if (!before) return { time, count: 1, subjects };
  const gapMs = now.ms - Date.parse(before.time);
  if (gapMs < ONE_PASS_MS) return { ...before, time, subjects };
  return { time, count: before.count + 1, intervalSeconds: Math.round(gapMs / 1000), subjects };
}

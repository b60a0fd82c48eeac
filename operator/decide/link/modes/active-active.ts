import { isDefined, mapValues, sum } from "../../../../common/collections.ts";
import { parseDuration } from "../../../../common/duration.ts";
import type { Link } from "../../../../crds/schema/link.ts";
import type { Drill, LinkStatus } from "../../../../crds/schema/link-status.ts";
import type { Finding, Outcome } from "../../model/conditions.ts";
import type { Decision } from "../../model/decision.ts";
import { otherSide, type Pair } from "../../model/side.ts";
import { modeOf } from "./modes.ts";

/** No resource can have such a name, so its journal entries and pods are its own. */
const BACK = ":back";
const GRAVITY: Outcome["state"][] = ["ready", "suspended", "waiting", "stalled"];

/** A link for each direction that this one copies in at once, so that nothing else need know of two. */
export function legsOf(link: Link, pair: Pair): Link[] {
  if (!modeOf(link).twoWay) return [link];
  const { metadata, spec } = link;
  const [forth, back] = link.status?.directions ?? [];
  const source = otherSide(pair, spec.source).name;
  return [
    { ...link, status: forth },
    {
      metadata: { ...metadata, name: metadata.name + BACK },
      spec: { ...spec, source, targetRetention: undefined },
      status: back,
    },
  ];
}

/** Whether its source is the side whose settings count. */
export function leads({ metadata }: Link): boolean {
  return !metadata.name.endsWith(BACK);
}

/** One decision for both directions. It reads as the worse of the two. */
export function bothWays(forth: Decision<LinkStatus>, back: Decision<LinkStatus>): Decision<LinkStatus> {
  const worse = GRAVITY.indexOf(back.outcome.state) > GRAVITY.indexOf(forth.outcome.state) ? back : forth;
  // A problem with one topic leaves a direction running, and must not hide that the other has stopped.
  const shownState = [worse, forth, back].find(({ status }) => status.state !== "running") ?? worse;
  const status = summed(forth.status, back.status, shownState.status);
  const running = [forth, back].every((it) => it.status.state === "running" && it.outcome.state === "ready");
  const message = `${forth.status.cause} ${back.status.cause}`;
  const both = <T>(of: (leg: Decision<LinkStatus>) => T[] | undefined): T[] =>
    [forth, back].flatMap((it) => of(it) ?? []);
  return {
    outcome: running ? { ...worse.outcome, message } : worse.outcome,
    findings: worseFindings(forth.findings, back.findings),
    status: running ? { ...status, cause: message } : status,
    readRequest: {
      ...forth.readRequest,
      topics: both(({ readRequest }) => readRequest.topics),
      objects: both(({ readRequest }) => readRequest.objects),
    },
    actions: both(({ actions }) => actions),
    deletionMessage:
      forth.deletionMessage &&
      back.deletionMessage &&
      (back.deletionMessage.length > forth.deletionMessage.length ? back : forth).deletionMessage,
  };
}

/** Nothing holds for both directions that has been looked at in only one. */
function worseFindings(forth: Finding[] = [], back: Finding[] = []): Finding[] {
  const rank = ({ holds }: Finding): number => [true, undefined, false].indexOf(holds);
  return forth.flatMap((one) => {
    const other = back.find(({ type }) => type === one.type);
    return other ? [rank(other) > rank(one) ? other : one] : [];
  });
}

function summed(forth: LinkStatus, back: LinkStatus, { state, cause }: LinkStatus): LinkStatus {
  const legs = [forth, back];
  const known = <T>(of: (leg: LinkStatus) => T | undefined): T[] | undefined => {
    const values = legs.map(of);
    return values.every(isDefined) ? values : undefined;
  };
  const total = (of: (leg: LinkStatus) => number | undefined): number | undefined => {
    const values = known(of);
    return values && sum(values);
  };
  const shortest = (of: (leg: LinkStatus) => string | undefined): string | undefined =>
    known(of)?.sort((left, right) => parseDuration(left) - parseDuration(right))[0];
  const [seconds, counts] = [known((it) => it.lagSeconds), known((it) => it.records)];
  const blocked = legs.flatMap((it) => it.blocked ?? []).slice(0, 10);
  const rebuilds = legs.flatMap((it) => it.rebuilds ?? []);
  return {
    direction: forth.direction?.replace("->", "<->"),
    mode: forth.mode,
    clusters: forth.clusters,
    state,
    cause,
    topics: forth.topics,
    lagRecords: total((it) => it.lagRecords),
    lagSeconds: seconds && Math.max(...seconds),
    dataAtRisk: legs.map(({ direction, dataAtRisk }) => [direction, dataAtRisk].filter(Boolean).join(": ")).join("; "),
    silentSince: legs.flatMap((it) => it.silentSince ?? []).sort()[0],
    sourceRetention: shortest((it) => it.sourceRetention),
    retentionHeadroom: shortest((it) => it.retentionHeadroom),
    produceRate: total((it) => it.produceRate),
    blocked: blocked.length > 0 ? blocked : undefined,
    drills: forth.drills?.map((drill) =>
      slowerDrill(
        drill,
        back.drills?.find(({ until }) => until === drill.until),
      ),
    ),
    rebuilds: rebuilds.length > 0 ? rebuilds : undefined,
    records:
      counts && (mapValues(counts[0] as Counts, (_, key) => sum(counts.map((it: Counts) => it[key] ?? 0))) as Records),
    directions: legs.map(shown),
  };
}

/** The direction that caught up last, with what both lost. A drill has not ended until both have. */
function slowerDrill(forth: Drill, back: Drill | undefined): Drill {
  if (!back) return { ...forth, endTime: undefined, catchUp: undefined, lost: undefined };
  const endOf = ({ endTime }: Drill): number => (endTime ? Date.parse(endTime) : Number.POSITIVE_INFINITY);
  const lost = forth.lost === undefined || back.lost === undefined ? undefined : forth.lost + back.lost;
  const slower = endOf(back) > endOf(forth) ? back : forth;
  const isCutShort = [forth, back].some(({ resumedBecause }) => resumedBecause === "headroom");
  return { ...slower, lost, resumedBecause: isCutShort ? "headroom" : slower.resumedBecause };
}

type Counts = Record<string, number>;
type Records = LinkStatus["records"];

function shown(leg: LinkStatus): NonNullable<LinkStatus["directions"]>[number] {
  const { direction, state, cause, lagRecords, lagSeconds, lastMeasured, silentSince, records } = leg;
  return { direction, state, cause, lagRecords, lagSeconds, lastMeasured, silentSince, records };
}

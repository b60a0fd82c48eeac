import type { Link } from "../../../../crds/schema/link.ts";
import { modeOf } from "../modes/modes.ts";

/** A link, with the identities of the cluster that it reads now and of the cluster that it writes. */
export interface LinkRoute {
  link: Link;
  from: string;
  to: string;
  /** Whether the link's brokers copy by themselves. */
  isNative: boolean;
}

/** Another link that names some of the same topics. */
export interface Neighbour extends LinkRoute {
  isOlder: boolean;
  /** Which of the two links has journalled a topic that the other selects and has not journalled. It may be both. */
  holder?: { other: boolean; self: boolean };
  /** Whether the neighbour has another Remote that was given the same user on a broker. */
  sharesUser: boolean;
}

/**
 * Whether the neighbour has precedence. The link that already copies a topic keeps it, and otherwise the older link
 * wins.
 */
function comesFirst({ holder, isOlder }: Neighbour): boolean {
  return holder?.other === true || (isOlder && !holder?.self);
}

function isOneWay({ link }: LinkRoute): boolean {
  return !modeOf(link).canFailOver && !modeOf(link).twoWay;
}

function written(route: LinkRoute): string[] {
  return isOneWay(route) ? [route.to] : [route.from, route.to];
}

/**
 * Whether `route` must give way to `other`. Any number of links may read a topic on a cluster, and only one may write
 * it. A link that a plan can move is never stopped for the sake of a restore or a shared user.
 */
function yields(route: LinkRoute, other: Neighbour): boolean {
  const canFailOver = (it: LinkRoute): boolean => modeOf(it.link).canFailOver;
  // Brokers that copy by themselves pass no copy on, and stop carrying positions once a third cluster does not answer.
  if (route.isNative && [other.from, other.to].some((cluster) => cluster === route.from || cluster === route.to))
    return canFailOver(route) === canFailOver(other) ? comesFirst(other) : canFailOver(other);
  if (other.sharesUser && !canFailOver(route) && (canFailOver(other) || comesFirst(other))) return true;
  if (other.link.spec.restore && !isOneWay(route)) return false;
  // On a serving side, a restore's records are copied on like any others.
  if (route.link.spec.restore && !isOneWay(other))
    return (canFailOver(other) ? [other.to] : written(other)).includes(route.to);
  return comesFirst(other) && written(route).some((cluster) => written(other).includes(cluster));
}

/**
 * The first link of a chain of replicas that would bring the route's own records back to its source. A restore ends, so
 * it makes no loop.
 */
function loopThrough(route: LinkRoute, others: LinkRoute[]): LinkRoute | undefined {
  const lasting = (it: LinkRoute): boolean => isOneWay(it) && !it.link.spec.restore;
  const leadsBack = (step: LinkRoute, passed: LinkRoute[]): boolean =>
    step.to === route.from || onwardFrom(step, passed).some((next) => leadsBack(next, [...passed, next]));
  const onwardFrom = ({ to }: LinkRoute, passed: LinkRoute[]): LinkRoute[] =>
    others.filter((it) => lasting(it) && it.from === to && !passed.includes(it));
  return lasting(route) ? onwardFrom(route, []).find((step) => leadsBack(step, [step])) : undefined;
}

/** The link that this one cannot run beside. `neighbours` come oldest first. */
export function conflictingLinkOf(route: LinkRoute, neighbours: Neighbour[]): string | undefined {
  const running = neighbours.filter(({ link }) => link.status?.state !== "restored");
  return (running.find((other) => yields(route, other)) ?? loopThrough(route, running.filter(comesFirst)))?.link
    .metadata.name;
}

/** In a chain of links, the link that copies the records to this route's source. */
export function upstreamOf(route: LinkRoute, neighbours: LinkRoute[]): Link | undefined {
  const feeds = (it: LinkRoute): boolean => (modeOf(it.link).twoWay ? written(it) : [it.to]).includes(route.from);
  const lasts = ({ link }: LinkRoute): boolean => !link.spec.restore && modeOf(link).copies;
  return isOneWay(route) && lasts(route) ? neighbours.find((it) => lasts(it) && feeds(it))?.link : undefined;
}

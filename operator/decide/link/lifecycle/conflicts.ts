import type { Link } from "../../../../crds/schema/link.ts";
import { modeOf } from "../modes/modes.ts";

/** A link, with the identities of the cluster that it reads now and of the other. */
export interface Route {
  link: Link;
  from: string;
  to: string;
  /** Whether its brokers copy by themselves. */
  isNative: boolean;
}

/** Another link that names some of the same topics. */
export interface Neighbour extends Route {
  isOlder: boolean;
  /** Which of the two has journalled a topic that the other asks for and does not have. It may be both. */
  holder?: { other: boolean; self: boolean };
  /** Whether its Remote is another, and was given the same user on a broker. */
  sharesUser: boolean;
}

/** The link that copies a topic keeps it, whatever its age. Age decides the rest. */
function comesFirst({ holder, isOlder }: Neighbour): boolean {
  return holder?.other === true || (isOlder && !holder?.self);
}

function isOneWay({ link }: Route): boolean {
  return !modeOf(link).canFailOver && !modeOf(link).twoWay;
}

function written(route: Route): string[] {
  return isOneWay(route) ? [route.to] : [route.from, route.to];
}

/** Any number of links may read a topic on a cluster, and one may write it. Nothing may hold up a link that a plan moves. */
function yields(route: Route, other: Neighbour): boolean {
  const turns = (it: Route): boolean => modeOf(it.link).canFailOver;
  // Such brokers pass on no copy, and stop carrying positions once a third cluster does not answer them.
  if (route.isNative && [other.from, other.to].some((cluster) => cluster === route.from || cluster === route.to))
    return turns(route) === turns(other) ? comesFirst(other) : turns(other);
  if (other.sharesUser && !turns(route) && (turns(other) || comesFirst(other))) return true;
  if (other.link.spec.restore && !isOneWay(route)) return false;
  // On a serving side, a restore's records are copied on like any others.
  if (route.link.spec.restore && !isOneWay(other))
    return (turns(other) ? [other.to] : written(other)).includes(route.to);
  return comesFirst(other) && written(route).some((cluster) => written(other).includes(cluster));
}

/** The first of a chain of replicas that would bring the route's own records back to it. A restore ends, so it makes no loop. */
function loopThrough(route: Route, others: Route[]): Route | undefined {
  const lasting = (it: Route): boolean => isOneWay(it) && !it.link.spec.restore;
  const leadsBack = (step: Route, passed: Route[]): boolean =>
    step.to === route.from || onwardFrom(step, passed).some((next) => leadsBack(next, [...passed, next]));
  const onwardFrom = ({ to }: Route, passed: Route[]): Route[] =>
    others.filter((it) => lasting(it) && it.from === to && !passed.includes(it));
  return lasting(route) ? onwardFrom(route, []).find((step) => leadsBack(step, [step])) : undefined;
}

/** The link that this one cannot run beside. `neighbours` come oldest first. */
export function conflictingLinkOf(route: Route, neighbours: Neighbour[]): string | undefined {
  const running = neighbours.filter(({ link }) => link.status?.state !== "restored");
  return (running.find((other) => yields(route, other)) ?? loopThrough(route, running.filter(comesFirst)))?.link
    .metadata.name;
}

/** The link that brings this one's source its records, if they come second-hand. */
export function upstreamOf(route: Route, neighbours: Route[]): Link | undefined {
  const feeds = (it: Route): boolean => (modeOf(it.link).twoWay ? written(it) : [it.to]).includes(route.from);
  const lasts = ({ link }: Route): boolean => !link.spec.restore && modeOf(link).copies;
  return isOneWay(route) && lasts(route) ? neighbours.find((it) => lasts(it) && feeds(it))?.link : undefined;
}

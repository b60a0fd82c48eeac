import type { Link } from "../../crds/schema/link.ts";
import { modeOf } from "./modes.ts";

/** A link, with the identities of its source and of the other cluster. */
export interface Route {
  link: Link;
  from: string;
  to: string;
}

function isOneWay({ link }: Route): boolean {
  return !modeOf(link).turns && !modeOf(link).twoWay;
}

function written(route: Route): string[] {
  return isOneWay(route) ? [route.to] : [route.from, route.to];
}

/** Any number of links may read a topic on a cluster, and one may write it. A restore fills a gap in any that is not a replica. */
function clash(one: Route, other: Route): boolean {
  if ([one, other].some(({ link }) => link.spec.restore) && ![one, other].every(isOneWay)) return false;
  return written(one).some((cluster) => written(other).includes(cluster));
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

/** Of the older links that name some of the same topics, oldest first, the one that this cannot run beside. */
export function rivalOf(route: Route, older: Route[]): string | undefined {
  return (older.find((other) => clash(route, other)) ?? loopThrough(route, older))?.link.metadata.name;
}

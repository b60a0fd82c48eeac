import type { PlanSpec } from "../../../crds/schema/plan.ts";
import type { Event } from "../events.ts";
import { type App, appOf, RIVAL } from "../world/apps.ts";
import type { Checker } from "./checker.ts";

/**
 * Each move answers an edit, with an epoch that is new and not spent. Traffic goes only where a journal sends it, and
 * no application's topic is deleted.
 */
export const onlyAPersonMovesTraffic: Checker = (world, broken) => {
  const asked: { app: App; spec: PlanSpec }[] = [];
  /** The sides that a journal has named as serving, with their applications. */
  const named = new Set(world.apps.map(({ name }) => `${name} a`));
  const openedByRival = new Set<string>();

  function checkRecord({ app, on, record, before }: Event & { is: "journalled" }): void {
    const { move, serving, promoted } = record;
    const specs = asked.filter((it) => it.app === app).map(({ spec }) => spec);
    named.add(`${app.name} ${serving}`);
    const answers = (epoch: number, to: string, lost?: string): boolean =>
      specs.some((it) => it.epoch === epoch && it.active === to && (!lost || it.presumeLost === lost));
    if (move && !answers(move.epoch, move.to, move.kind === "forced" ? move.from : undefined))
      broken(`Nobody asked for a ${move.kind} move to ${move.to} at epoch ${move.epoch}.`);
    // A record that catches up with its link has missed the Promote, which lies between the two.
    const isAsked = specs.some(({ active, epoch }) => active === serving && epoch >= promoted && epoch <= record.epoch);
    if (serving !== (before?.serving ?? serving) && promoted > 0 && !isAsked)
      broken(`Nobody asked for ${serving} to serve from epoch ${promoted}.`);
    if (before && record.epoch < before.epoch) broken(`The epoch on ${on.name} fell to ${record.epoch}.`);
    if (move?.steps.length === 1 && record.history.some(({ epoch }) => epoch >= move.epoch))
      broken(`A move begins at epoch ${move.epoch}, which is spent.`);
  }

  function checkSentTo(app: App, side: string | undefined): void {
    if (side && !named.has(`${app.name} ${side}`))
      broken(`The traffic of ${app.name} is sent to ${side}, which no journal has named.`);
  }

  return (event) => {
    if (event.is === "asked" && !event.spec.dryRun) asked.push(event);
    else if (event.is === "journalled") checkRecord(event);
    else if (event.is === "topicDeleted" && appOf(world.apps, event.topic))
      broken(`${event.topic} was deleted on ${event.on.name}.`);
    else if (event.is === "aclsChanged") {
      for (const app of world.apps) {
        const key = `${app.name} ${event.on.name}`;
        if (!event.on.isOpenTo(app)) openedByRival.delete(key);
        else if (event.user === RIVAL) openedByRival.add(key);
        else if (!openedByRival.has(key)) checkSentTo(app, event.on.name);
      }
    } else if (event.is === "siteChanged") {
      for (const app of world.apps) {
        checkSentTo(app, event.on.aliasOf(app));
        if (event.on.scaleOf(app) > 0) checkSentTo(app, event.on.name);
      }
    }
  };
};

import type { Event } from "../events.ts";
import { type App, appOf, DIVERTED_PREFIX, isCompacted, linkOf } from "../world/apps.ts";
import { conditionOf, type Install } from "../world/install.ts";
import { describeRecord, type Written, wasGivenUp } from "../world/ledger.ts";
import type { Region } from "../world/region.ts";
import type { Checker } from "./checker.ts";
import { hiddenBacklogsOf } from "./hidden-backlog.ts";

/**
 * A planned move promotes only a side that has everything. In the end, the serving side has each acknowledged record,
 * or the link names a loss. The link names every topic that has diverted records, and no loss unless something was
 * destroyed.
 */
export const nothingIsLost: Checker = (world, broken) => {
  const wasHidden = hiddenBacklogsOf(world);
  const promotions = new Set<string>();
  /** The links whose records a purge, a deletion, a rebuild or retention may have destroyed. */
  const harmed = new Set<string>();

  /** On a compacted topic, only a key's last record must last. On a queue, only an unconsumed record must. */
  function mustLast({ name }: App): Written[] {
    const all = world.ledger.acknowledged.filter(({ topic }) => topic.startsWith(name));
    const last = new Map(all.map((it) => [`${it.topic} ${it.key}`, it]));
    const isLive = (it: Written): boolean => !isCompacted(it.topic) || last.get(`${it.topic} ${it.key}`) === it;
    const isSpent = (it: Written): boolean => world.driver === "narad" && it.deliveredTo.size > 0;
    return all.filter((it) => isLive(it) && !isSpent(it) && !it.isTombstone && !wasGivenUp(it));
  }

  /** No drain can see a record in a hidden dispatch backlog. It must still be on the serving side in the end. */
  function checkDrained(app: App, from: Region): void {
    const [held, copies] = [from.holdings(app), from.other.holdings(app)];
    const left = mustLast(app).find((it) => held.has(it) && !copies.has(it) && !wasHidden(it, from));
    if (left)
      broken(`A planned move promotes ${from.other.name} while ${describeRecord(left)} is only on ${from.name}.`);
  }

  function checkEnd(install: Install, app: App): void {
    const serving = install.serving(app);
    const held = serving.holdings(app);
    const isNamed = (link: string): boolean => conditionOf(install.link(link), "NothingLost")?.status === "False";
    for (const record of mustLast(app).filter((it) => !held.has(it))) {
      if (record.removals.every(({ hadCopy }) => hadCopy))
        broken(`${serving.name} serves without ${describeRecord(record)}.`);
      else if (!isNamed(linkOf(app, record.topic)))
        broken(`${describeRecord(record)} was ${record.removals.at(-1)?.by}, and no loss is named.`);
    }
    const falseAlarm = Object.keys(app.links).find((link) => isNamed(link) && !harmed.has(link));
    if (falseAlarm)
      broken(`${falseAlarm} names a loss: ${conditionOf(install.link(falseAlarm), "NothingLost")?.message}`);
    for (const topic of serving.topicsOf(app).filter((it) => serving.read(DIVERTED_PREFIX + it).length > 0)) {
      const listed = install.link(linkOf(app, topic)).status?.diverted?.some((it) => it.topic === topic);
      if (!listed) broken(`Records of ${topic} were diverted, and its link does not say so.`);
    }
  }

  function notePlanRecord({ app, record: { move, promoted } }: Event & { is: "journalled" }): void {
    if (move?.epoch !== promoted || promotions.has(`${app.name} ${promoted}`)) return;
    promotions.add(`${app.name} ${promoted}`);
    if (move.kind === "planned") checkDrained(app, world.named(move.from));
  }

  function noteRemoval({ by, topics, records }: Event & { is: "removed" }): void {
    if (by === "wiped") for (const link of world.apps.flatMap(({ links }) => Object.keys(links))) harmed.add(link);
    for (const topic of [...topics, ...records.map((it) => it.topic)]) {
      const app = appOf(world.apps, topic);
      if (app) harmed.add(linkOf(app, topic));
    }
  }

  return (event) => {
    if (event.is === "journalled") notePlanRecord(event);
    else if (event.is === "removed") noteRemoval(event);
    else if (event.is === "settled") for (const app of world.apps) checkEnd(event.install, app);
  };
};

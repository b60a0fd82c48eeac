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
  /** A record that was on its way when its original was removed has its copy only afterwards. */
  const copied = new Set<Written>();

  /** On a compacted topic, only a key's last record must last. On a queue, only an unconsumed record must. */
  function mustLast({ name }: App): Written[] {
    const all = world.ledger.acknowledged.filter(({ topic }) => topic.startsWith(name));
    const last = new Map(all.map((it) => [`${it.topic} ${it.key}`, it]));
    const isLive = (it: Written): boolean => !isCompacted(it.topic) || last.get(`${it.topic} ${it.key}`) === it;
    const isSpent = (it: Written): boolean => world.driver === "narad" && it.deliveredTo.size > 0;
    return all.filter((it) => isLive(it) && !isSpent(it) && !it.isTombstone && !wasGivenUp(it));
  }

  /**
   * The records that a log's owner or its retention removed before they had a copy. Those of a topic that came and went
   * are left out, since it may have had them only before it joined a link.
   */
  function goneUncopied(app: App): Written[] {
    if (world.driver !== "kafka") return [];
    const held = world.regions.map((side) => side.holdings(app));
    return world.ledger.acknowledged
      .filter((it) => it.topic in app.topics && !isCompacted(it.topic) && held.every((side) => !side.has(it)))
      .filter((it) => it.removals.length === 1 && !copied.has(it));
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
    const namesTopic = ({ topic }: Written): boolean => {
      const link = linkOf(app, topic);
      const { message = "" } = conditionOf(install.link(link), "NothingLost") ?? {};
      return isNamed(link) && (message.includes(topic) || /was rebuilt|more such losses/.test(message));
    };
    for (const record of mustLast(app).filter((it) => !held.has(it))) {
      if (record.removals.every(({ hadCopy }) => hadCopy))
        broken(`${serving.name} serves without ${describeRecord(record)}.`);
      else if (!namesTopic(record))
        broken(`${describeRecord(record)} was ${record.removals.at(-1)?.by}, and no loss is named.`);
    }
    const unnamed = goneUncopied(app).find((it) => !namesTopic(it));
    if (unnamed) broken(`${describeRecord(unnamed)} was ${unnamed.removals[0]?.by} uncopied, and no loss is named.`);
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

  function noteCopies({ on, batch }: Event & { is: "appended" }): void {
    for (const record of world.ledger.among(batch.records)) if (record.home !== on) copied.add(record);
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
    else if (event.is === "appended") noteCopies(event);
    else if (event.is === "settled") for (const app of world.apps) checkEnd(event.install, app);
  };
};

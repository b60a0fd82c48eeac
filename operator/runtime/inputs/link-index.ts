import { unique } from "../../../common/collections.ts";
import { Interests } from "../../../common/interests.ts";
import { isPattern, overlaps } from "../../../common/patterns.ts";
import type { Link } from "../../../crds/schema/link.ts";
import { linkNamesOf, type Plan } from "../../../crds/schema/plan.ts";

/**
 * An index of one namespace's links and plans. It finds those that concern a link without looking at all of them in
 * every decision.
 */
export class LinkIndex {
  /** By link name, the topics of every link, and of those that have a pattern. */
  readonly #topics = new Map<string, string[]>();
  readonly #withPatterns = new Map<string, string[]>();
  readonly #linksByTopic = new Interests();
  readonly #plansByLink = new Interests();

  /** `link` is undefined if it has been deleted. */
  setLink(name: string, link: Link | undefined): void {
    const topics = link?.spec.topics ?? [];
    this.#linksByTopic.set(name, new Set(topics));
    for (const it of [this.#topics, this.#withPatterns]) it.delete(name);
    if (link) this.#topics.set(name, topics);
    if (topics.some(isPattern)) this.#withPatterns.set(name, topics);
  }

  /** `plan` is undefined if it has been deleted. */
  setPlan(name: string, plan: Plan | undefined): void {
    this.#plansByLink.set(name, new Set(plan && linkNamesOf(plan)));
  }

  /** The names of the links whose patterns match some of the same topics as this link's, its own name included. */
  overlapping({ spec: { topics } }: Link): string[] {
    const byPattern = [...(topics.some(isPattern) ? this.#topics : this.#withPatterns)]
      .filter(([, others]) => others.some((pattern) => overlaps(topics, pattern)))
      .map(([name]) => name);
    return unique([...topics.flatMap((topic) => this.#linksByTopic.keysOf(topic)), ...byPattern]);
  }

  /** The names of the plans that list this link. */
  plansOf(link: Link): string[] {
    return this.#plansByLink.keysOf(link.metadata.name);
  }
}

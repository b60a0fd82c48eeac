import { getOrCreate, unique } from "../../../common/collections.ts";
import { isPattern, overlaps } from "../../../common/patterns.ts";
import type { Link } from "../../../crds/schema/link.ts";
import { linkNamesOf, type Plan } from "../../../crds/schema/plan.ts";

/**
 * An index of one namespace's links and plans. It finds those that concern a link without looking at all of them in
 * every decision.
 */
export class LinkIndex {
  readonly #byTopic = new Map<string, string[]>();
  readonly #withPatterns: Link[];
  readonly #links: Link[];
  readonly #plans = new Map<string, string[]>();

  constructor(links: Link[], plans: Plan[]) {
    this.#links = links;
    this.#withPatterns = links.filter(hasPattern);
    for (const { metadata, spec } of links)
      for (const topic of spec.topics) getOrCreate(this.#byTopic, topic, (): string[] => []).push(metadata.name);
    for (const plan of plans)
      for (const link of linkNamesOf(plan)) getOrCreate(this.#plans, link, (): string[] => []).push(plan.metadata.name);
  }

  /** The names of the links whose patterns match some of the same topics as this link's, its own name included. */
  overlapping(link: Link): string[] {
    const { topics } = link.spec;
    const byPattern = (hasPattern(link) ? this.#links : this.#withPatterns)
      .filter(({ spec }) => spec.topics.some((pattern) => overlaps(topics, pattern)))
      .map(({ metadata }) => metadata.name);
    return unique([...topics.flatMap((topic) => this.#byTopic.get(topic) ?? []), ...byPattern]);
  }

  /** The names of the plans that list this link. */
  plansOf(link: Link): string[] {
    return this.#plans.get(link.metadata.name) ?? [];
  }
}

function hasPattern({ spec }: Link): boolean {
  return spec.topics.some(isPattern);
}

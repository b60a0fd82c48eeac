import type { Traits } from "../../../brokers/api/traits.ts";
import { describeDriver } from "../../../brokers/descriptions.ts";
import { getOrCreate } from "../../../common/collections.ts";
import type { Resource } from "../../../crds/schema/common.ts";
import type { Link } from "../../../crds/schema/link.ts";
import { decodeDirection } from "../../../crds/schema/link-status.ts";
import { linkNamesOf, type Plan } from "../../../crds/schema/plan.ts";
import { conflictingLinkOf, type LinkRoute, upstreamOf } from "../../decide/link/lifecycle/conflicts.ts";
import type { LinkInput } from "../../decide/link/model/input.ts";
import { modeOf, normalize } from "../../decide/link/modes/modes.ts";
import { hasTopicOf, shareTopics, yieldingTo } from "../../decide/link/topics/shared-topics.ts";
import { shareUser } from "../../decide/model/rights/claims.ts";
import { managesRights } from "../../decide/model/rights/grants.ts";
import type { Pair } from "../../decide/model/side.ts";
import type { Caches } from "../../observe/caches.ts";
import { LinkIndex } from "./link-index.ts";
import type { Named } from "./references.ts";

type Relations = Pick<LinkInput, "link" | "conflictingLink" | "upstream">;

/** Answers from the caches how a link relates to the other resources of its namespace. */
export class LinkCatalog {
  readonly #caches: Caches;
  /** By namespace. */
  readonly #indexes = new Map<string, LinkIndex>();

  constructor(caches: Caches) {
    this.#caches = caches;
  }

  /** Keeps the index current. A Cluster or a Remote says how links' topics are named, so it concerns them all. */
  noteChange(kind: string, { namespace, name }: Named): void {
    const index = this.#indexes.get(namespace);
    if (kind === "FailoverPlan") index?.setPlan(name, this.#caches.plans.get(namespace, name));
    else if (kind === "ReplicationLink") {
      const link = this.#caches.links.get(namespace, name);
      index?.setLink(name, link && this.normalized(link));
    } else this.#indexes.delete(namespace);
  }

  /** The names of a link's two Clusters. Its status remembers them, so that it can clean up after its Remote has gone. */
  clustersOf({ metadata, spec, status }: Link): string[] | undefined {
    return this.#caches.remotes.get(metadata.namespace, spec.remote)?.spec.clusters ?? status?.clusters;
  }

  /** The link as decisions see it, with what its drivers imply filled in. */
  normalized(link: Link): Link {
    return normalize(link, this.#traitsOf(link));
  }

  /** The plan that governs a link. If several plans name the link, the oldest does. */
  planOf(link: Link): Plan | undefined {
    if (!modeOf(link).canFailOver) return undefined;
    const { namespace, name } = link.metadata;
    const plans = this.#index(namespace)
      .plansOf(link)
      .flatMap((it) => this.#caches.plans.get(namespace, it) ?? [])
      .filter((plan) => linkNamesOf(plan).includes(name) && !plan.metadata.deletionTimestamp);
    return oldestFirst(plans)[0];
  }

  /** What the other links with some of the same topics mean for this one. The link returned leaves out what it must yield. */
  relationsOf(link: Link, pair: Pair | undefined): Relations {
    const route = this.#routeOf(link);
    if (!pair || !route) return { link, conflictingLink: undefined };
    const sharing = this.#sharingTopics(link, pair);
    const neighbours = sharing.flatMap((other) => {
      const otherRoute = this.#routeOf(other);
      if (!otherRoute) return [];
      const holder = { other: hasTopicOf(pair, other, link), self: hasTopicOf(pair, link, other) };
      const isOlder = creationOrder(other) < creationOrder(link);
      return [{ ...otherRoute, isOlder, holder, sharesUser: wereGivenOneUser(pair, link, other) }];
    });
    const conflictingLink = conflictingLinkOf(route, neighbours);
    const winner = sharing.find(({ metadata }) => metadata.name === conflictingLink);
    return {
      link: winner ? yieldingTo(pair, link, winner) : link,
      conflictingLink,
      upstream: upstreamOf(route, neighbours),
    };
  }

  #sharingTopics(link: Link, pair: Pair): Link[] {
    const { namespace, name } = link.metadata;
    const others = this.#index(namespace)
      .overlapping(link)
      .filter((it) => it !== name)
      .flatMap((it) => this.#caches.links.get(namespace, it) ?? []);
    return oldestFirst(others)
      .map((other) => this.normalized(other))
      .filter((other) => shareTopics(pair, link, other));
  }

  /** Names the two clusters by identity where that is known, since two Cluster resources may reach one cluster. */
  #routeOf(link: Link): LinkRoute | undefined {
    const clusters = this.clustersOf(link) ?? [];
    // Only a link that can fail over ever copies from another side than its spec says.
    const serving = modeOf(link).canFailOver ? decodeDirection(link.status?.direction)?.from : undefined;
    const source = serving ?? link.spec.source;
    const [from, to] = (clusters[1] === source ? clusters.toReversed() : clusters).map(
      (name) => this.#caches.clusters.get(link.metadata.namespace, name)?.status?.identity ?? name,
    );
    const isNative = this.#traitsOf(link).some(({ hasNativeReplication }) => hasNativeReplication);
    return from && to ? { link, from, to, isNative } : undefined;
  }

  #traitsOf(link: Link): Traits[] {
    return (this.clustersOf(link) ?? [])
      .flatMap((name) => this.#caches.clusters.get(link.metadata.namespace, name) ?? [])
      .map(({ spec }) => describeDriver(spec.driver).traits);
  }

  #index(namespace: string): LinkIndex {
    return getOrCreate(this.#indexes, namespace, () => {
      const index = new LinkIndex();
      for (const link of this.#caches.links.list(namespace)) index.setLink(link.metadata.name, this.normalized(link));
      for (const plan of this.#caches.plans.list(namespace)) index.setPlan(plan.metadata.name, plan);
      return index;
    });
  }
}

function wereGivenOneUser(pair: Pair, one: Link, other: Link): boolean {
  const remoteOf = ({ metadata, spec }: Link): string => `${metadata.namespace}/${spec.remote}`;
  return pair.some(({ facts }) => facts && managesRights(facts) && shareUser(facts, remoteOf(one), remoteOf(other)));
}

/** A key that sorts by age. The name settles the order of resources that were created in the same second. */
function creationOrder({ metadata }: Resource): string {
  return `${metadata.creationTimestamp}/${metadata.name}`;
}

function oldestFirst<T extends Resource>(resources: T[]): T[] {
  return resources.toSorted((left, right) => (creationOrder(left) < creationOrder(right) ? -1 : 1));
}

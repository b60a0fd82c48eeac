import type { Link } from "../../../../crds/schema/link.ts";
import type { BrokerFacts } from "../../model/side.ts";

/**
 * A restore fixes its topics and their end offsets when it starts, and copies nothing past them. The bucket's driver
 * caches both for some seconds, so a restore asks for one uncached read. Without that, a restore would report success
 * without the records and the topics that were archived just before it was applied.
 */
export function uncachedReadFor({ metadata, spec }: Link): string | undefined {
  return spec.restore && `${metadata.uid}/${metadata.generation}`;
}

/** Whether the link is a restore, and `source` may still show the bucket as it was before the link was applied. */
export function awaitsUncachedRead(link: Link, source: BrokerFacts): boolean {
  const request = uncachedReadFor(link);
  return request !== undefined && source.uncachedReads?.has(request) === false;
}

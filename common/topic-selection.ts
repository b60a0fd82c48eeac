import { memoizeByText } from "./memoize.ts";
import { coveredBy, covers, isPattern, overlaps } from "./patterns.ts";

/** Which topics a link selects. A link's spec has this shape. */
export interface TopicSelection {
  topics: readonly string[];
  exclude?: readonly string[] | undefined;
  /**
   * Names that are selected whatever `exclude` says. The operator sets these, for example while a move is under way.
   */
  kept?: readonly string[] | undefined;
  /**
   * Topics of diverted records that Understudy made under an application's prefix. No pattern selects them. The
   * operator sets these.
   */
  diversions?: readonly string[] | undefined;
}

/** A set of topics: the union of what its entries select. A string is a plain name or pattern, with no exclusions. */
export type TopicScope = readonly (string | TopicSelection)[];

/** Understudy's own topics, which match no pattern of a link. */
export const OWN_TOPICS = "understudy.*";

/**
 * Schema Registry's topic, and Kafka Connect's under the names that are usual for them, MirrorMaker's among
 * them. Each side's services keep their own, so a bare `*` leaves them out.
 */
const PLATFORM_TOPICS = [
  "_schemas",
  ...["connect-", "_connect-", "docker-connect-", "*connect-cluster-", "connect_", "my_connect_"].flatMap((stem) =>
    ["config", "configs", "offsets", "status", "statuses"].map((kind) => stem + kind),
  ),
  ...["configs", "offsets", "status"].flatMap((kind) => [`mm2-${kind}.*.internal`, `mirrormaker2-cluster-${kind}`]),
];

export const isPlatformTopic = memoizeByText((name: string): boolean => coveredBy(PLATFORM_TOPICS, name));

/** Whether a pattern in `topics` skips a name, or a whole pattern, although it matches. */
function passesOver(pattern: string, name: string): boolean {
  if (!isPattern(pattern)) return false;
  return covers(OWN_TOPICS, name) || (pattern === "*" && isPlatformTopic(name));
}

/** Whether a link selects this topic. */
export function selects({ topics, exclude = [], kept = [], diversions = [] }: TopicSelection, name: string): boolean {
  if (kept.includes(name)) return true;
  if (diversions.includes(name) && !topics.includes(name)) return false;
  return topics.some((pattern) => covers(pattern, name) && !passesOver(pattern, name)) && !coveredBy(exclude, name);
}

/**
 * Whether a grant on `resource`, a name or a prefix, can reach a topic of the scope. A name does if it is in the scope.
 */
export function reachesScope(scope: TopicScope, resource: string): boolean {
  return scope.some((entry) => {
    if (typeof entry === "string") return overlaps([entry], resource);
    const { topics, exclude = [], kept = [] } = entry;
    const matches = topics.some((pattern) => overlaps([pattern], resource) && !passesOver(pattern, resource));
    return (matches && !coveredBy(exclude, resource)) || overlaps(kept, resource);
  });
}

/** Whether a grant on `resource` reaches the scope, and besides that only topics that the scope leaves out on purpose. */
export function isWithinScope(scope: TopicScope, resource: string): boolean {
  return scope.some((entry) =>
    typeof entry === "string"
      ? covers(entry, resource)
      : selects(entry, resource) || (coveredBy(entry.topics, resource) && reachesScope([entry], resource)),
  );
}

/** The names and patterns to ask a broker for. They match every topic of the scope, and also those that it excludes. */
export function patternsOf(scope: TopicScope): string[] {
  return scope.flatMap((entry) => (typeof entry === "string" ? [entry] : [...entry.topics, ...(entry.kept ?? [])]));
}

import type { Topic } from "../../../../brokers/api/model/topics.ts";
import type { Known } from "../../../../common/known.ts";
import type { Link } from "../../../../crds/schema/link.ts";
import type { Pair, Side } from "../../model/side.ts";
import { archivedName } from "../modes/restores.ts";

/*
 * A restore with a prefix is decided as if the archive's topics and groups had always had that prefix. Its record, its
 * rights and its conflicts with other links therefore know only the new names, and cannot reach the live ones.
 */

/** The input, with the archive's topics under the names that they get on the target. */
export function withPrefixedSource<Input extends { link: Link; pair: Pair | undefined }>(input: Input): Input {
  const { restore, source } = input.link.spec;
  const prefix = restore?.prefix;
  if (!prefix) return input;
  return {
    ...input,
    pair: input.pair?.map((side) => (side.name === source ? withPrefixedTopics(side, prefix) : side)),
  };
}

function withPrefixedTopics(side: Side, prefix: string): Side {
  const { facts } = side;
  if (!facts) return side;
  // An archiving link with a wide pattern archives the restore's own topics, which would be restored again without end.
  const isRestoredCopy = (name: string): boolean =>
    name.startsWith(prefix) && facts.topics.has(name.slice(prefix.length));
  const originals = [...facts.topics].filter(([name]) => !isRestoredCopy(name));
  const topics = new Map(originals.map(([name, found]) => [prefix + name, renamed(found, prefix + name)]));
  return { ...side, facts: { ...facts, topics, patterns: facts.patterns.map((pattern) => prefix + pattern) } };
}

function renamed(found: Known<Topic>, name: string): Known<Topic> {
  if (!found.value) return found;
  const { archived } = found.value;
  const earlier = archived?.earlier.map((ended) => ({ ...ended, topic: renamed(ended.topic, name) })) ?? [];
  return { value: { ...found.value, name, archived: archived && { ...archived, earlier } } };
}

/** The names to read for a link that watches `names`: the bucket knows a prefixed restore's topics without the prefix. */
export function withArchivedNames({ spec }: Link, names: string[]): string[] {
  return spec.restore?.prefix ? [...names, ...names.map((name) => archivedName(spec, name))] : names;
}

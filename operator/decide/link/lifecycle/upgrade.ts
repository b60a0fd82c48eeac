import { unique } from "../../../../common/collections.ts";
import { coveredBy } from "../../../../common/patterns.ts";
import { selects } from "../../../../common/topic-selection.ts";
import { type LinkRecord, linkedTopicNames } from "../../../../pod-contract/link-record.ts";
import { hasLookedFor } from "../../model/observed-topics.ts";
import type { PairedLink } from "../model/input.ts";

type Upgraded = NonNullable<LinkRecord["upgraded"]>;

const OLD_DIVERSION_SUFFIX = ".stranded";

/** What a link must keep from a release whose patterns left nothing out, as far as the present observation shows. */
export function upgradeOf({ link: { spec }, pair }: PairedLink, record: LinkRecord): Upgraded {
  const linked = new Set(linkedTopicNames(record));
  // To stop copying a topic would take away a protection that nobody asked to lose.
  const topics = [...linked].filter((name) => coveredBy(spec.topics, name) && !selects({ topics: spec.topics }, name));
  const present = pair.flatMap(({ facts }) => [...(facts?.topics.keys() ?? [])]);
  // A link that has stranded nothing has created no `<topic>.stranded`, so a topic of that name is an application's.
  const candidates = record.totals.stranded > 0 ? [...present, ...record.stranded.map(({ into }) => into)] : [];
  const diversions = unique(candidates).filter(
    (name) => name.endsWith(OLD_DIVERSION_SUFFIX) && linked.has(name.slice(0, -OLD_DIVERSION_SUFFIX.length)),
  );
  return { topics, diversions: diversions.sort() };
}

/** The record's `upgraded`. It is settled once, when both sides' topics are known, and never changes afterwards. */
export function settledUpgrade(input: PairedLink, record: LinkRecord): LinkRecord["upgraded"] {
  if (record.upgraded) return record.upgraded;
  const isKnown = input.pair.every(({ facts }) => facts && hasLookedFor(facts, input.link.spec.topics));
  return isKnown ? upgradeOf(input, record) : undefined;
}

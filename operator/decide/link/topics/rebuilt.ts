import type { FlowTopic, LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Outcome } from "../../model/conditions.ts";
import { stalled } from "../../model/conditions.ts";
import { identityOf } from "../../model/identity.ts";
import { hasLookedFor } from "../../model/observed-topics.ts";
import type { Pair, Side } from "../../model/side.ts";
import { otherSide, sideNamed } from "../../model/side.ts";

/** The value of `lost` in a rebuild that lost no record. */
export const NOTHING = "nothing";

/**
 * Whether a side is still the cluster on which the flow's topics were linked. A cluster with another identity has facts
 * only once a person has accepted the replacement.
 */
function continuityOf({ identities, flow }: LinkRecord, { name, facts }: Side): "same" | "rebuilt" | "unknown" {
  if (!facts) return "unknown";
  if (identities[name] === identityOf(facts)) return "same";
  if (flow.topics.some((it) => !hasLookedFor(facts, [it.name]) || facts.topics.get(it.name)?.unknown)) return "unknown";
  // The cluster may have lost only its journals, which a topic with an unchanged id shows. A broker that gives topics
  // no id cannot show it.
  const keeps = ({ name: topic, sourceId, targetId }: FlowTopic): boolean => {
    const id = facts.topics.get(topic)?.value?.id;
    return Boolean(id) && id === (name === flow.from ? sourceId : targetId);
  };
  return flow.topics.some(keeps) ? "same" : "rebuilt";
}

export function isRebuilt(record: LinkRecord, side: Side): boolean {
  return continuityOf(record, side) === "rebuilt";
}

/** The identities for the link record. A rebuilt side keeps its old one until the link starts afresh on it. */
export function identitiesOf(pair: Pair, record?: LinkRecord): LinkRecord["identities"] {
  const identityToKeep = (side: Side): string | undefined =>
    !record || continuityOf(record, side) === "same" ? identityOf(side.facts) : record.identities[side.name];
  return Object.fromEntries(pair.map((side) => [side.name, identityToKeep(side) ?? ""]));
}

/**
 * The problem of a serving side that was rebuilt. The standby then has the only copy, so nothing is given up unasked.
 */
export function rebuiltWhileServing(record: LinkRecord, pair: Pair): Outcome | undefined {
  const { serving } = record;
  if (!isRebuilt(record, sideNamed(pair, serving))) return undefined;
  const standby = otherSide(pair, serving).name;
  const message = `${serving} is serving and has lost its data. ${standby} has the only copy: force a move to ${standby}, with presumeLost: ${serving}.`;
  return stalled("SourceReplaced", message);
}

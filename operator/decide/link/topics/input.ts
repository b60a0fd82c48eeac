import type { Format } from "../../../../brokers/api/model/chunk.ts";
import type { Topic, TopicSpec } from "../../../../brokers/api/model/topics.ts";
import type { Traits } from "../../../../brokers/api/traits.ts";
import type { LinkSpec } from "../../../../crds/schema/link.ts";
import type { Flow, FlowTopic, LinkRecord, Stranded } from "../../../../pod-contract/link-record.ts";
import type { Outcome } from "../../model/conditions.ts";
import type { BrokerFacts, Side } from "../../model/side.ts";
import { copierRulesOf } from "../model/copier-rules.ts";
import type { PairedLink, TwoWay } from "../model/input.ts";

/** All that the decisions about a link's topics depend on. */
export interface TopicsInput
  extends Pick<LinkRecord, "unlinkedTopics" | "blockedTopics" | "purges" | "diverted">,
    Partial<TopicRules> {
  spec: LinkSpec;
  flow: Flow;
  stranded: Stranded[];
  source: BrokerFacts;
  target: BrokerFacts;
  traits: Traits;
}

/** What a link's mode and drivers add to the rules for its topics. */
interface TopicRules {
  /** The format of each side's records. A bucket has none of its own, since it stores any. */
  formats: { source: Format | undefined; target: Format | undefined };
  targetTraits: Traits | undefined;
  /** Set for each direction of an active-active link. */
  twoWay: (TwoWay & { needsIds: boolean }) | undefined;
}

export function topicRules({ twoWay }: PairedLink, source: Side, target: Side): TopicRules {
  return {
    formats: { source: source.broker?.traits.format, target: target.broker?.traits.format },
    targetTraits: target.broker?.traits,
    twoWay: twoWay && { ...twoWay, needsIds: copierRulesOf([source]).needsTopicIds },
  };
}

export function fillsArchive({ formats }: TopicsInput): boolean {
  return formats?.source !== undefined && !formats.target;
}

export function readsArchive({ formats }: TopicsInput): boolean {
  return formats?.target !== undefined && !formats.source;
}

/** What becomes of one topic in one decision. */
export interface TopicStep {
  /** The topic's generation ends. With `joins`, a new one begins at once. */
  leaves?: boolean;
  /** The topic stays in the flow, with this description. */
  stays?: FlowTopic;
  joins?: { source: Topic; target: Topic };
  /** What the target's topic must be created as, or changed to. */
  ensure?: TopicSpec | undefined;
  problem?: Outcome | undefined;
}

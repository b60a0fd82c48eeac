import type { Format } from "../../../../brokers/api/model/chunk.ts";
import type { Topic, TopicSpec } from "../../../../brokers/api/model/topics.ts";
import type { Traits } from "../../../../brokers/api/traits.ts";
import type { LinkSpec } from "../../../../crds/schema/link.ts";
import type { CarriedChild, Flow, FlowTopic, LinkRecord, Stranded } from "../../../../pod-contract/link-record.ts";
import type { FlowProgress } from "../../../../pod-contract/progress.ts";
import type { Outcome } from "../../model/conditions.ts";
import type { BrokerFacts, Side } from "../../model/side.ts";
import { copierRulesOf } from "../model/copier-rules.ts";
import type { PairedLink, TwoWay } from "../model/input.ts";
import { modeOf } from "../modes/modes.ts";

/** All that the decisions about a link's topics depend on. */
export interface TopicsInput
  extends Pick<LinkRecord, "unlinkedTopics" | "blockedTopics" | "purges" | "diverted">,
    Partial<TopicRules> {
  spec: LinkSpec;
  flow: Flow;
  stranded: Stranded[];
  /** The unreplicated writes on the target that are not listed as stranded. */
  unreplicated?: { partition: string }[];
  /** The pods' checkpoints. Absent before the link has a record. */
  checkpoints?: FlowProgress["partitions"];
  source: BrokerFacts;
  target: BrokerFacts;
  traits: Traits;
}

/** What a link's mode and drivers add to the rules for its topics. */
interface TopicRules {
  /** The format of each side's records. A bucket has none of its own, since it stores any. */
  formats: { source: Format | undefined; target: Format | undefined };
  targetTraits: Traits | undefined;
  /** Whether a linked topic's children are set up on the target. Otherwise a child is a topic like any other. */
  carriesChildren: boolean;
  /** Set for each direction of an active-active link. */
  twoWay: (TwoWay & { needsIds: boolean }) | undefined;
}

export function topicRules({ link, twoWay }: PairedLink, source: Side, target: Side): TopicRules {
  return {
    carriesChildren: modeOf(link).canFailOver,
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

/** A topic that is about to begin a generation in the flow. */
export interface Joining {
  source: Topic;
  target: Topic;
  children?: CarriedChild[];
  /** Set if the topic is linked already, and joins again only for its children's sake. */
  isAgain?: boolean;
}

/** What becomes of one topic in one decision. */
export interface TopicStep {
  /** The topic's generation ends. With `joins`, a new one begins at once. */
  leaves?: boolean;
  /** The topic stays in the flow, with this description. */
  stays?: FlowTopic | undefined;
  joins?: Joining;
  /** What the target's topic must be created as, or changed to. */
  ensure?: TopicSpec | undefined;
  problem?: Outcome | undefined;
}

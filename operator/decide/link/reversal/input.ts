import type { Topic } from "../../../../brokers/api/model/topics.ts";
import type { Traits } from "../../../../brokers/api/traits.ts";
import type { LinkSpec } from "../../../../crds/schema/link.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { FlowProgress, Snapshot } from "../../../../pod-contract/progress.ts";
import type { BrokerFacts } from "../../model/side.ts";
import type { StrandedPolicy } from "../stranded/ranges.ts";

export interface ObservedSide {
  name: string;
  facts: BrokerFacts;
}

/** All that a reversal depends on. `record` and `progress` are those of the flow that is being replaced. */
export interface ReversalInput {
  spec: LinkSpec;
  record: LinkRecord;
  progress: FlowProgress & { snapshots: Snapshot[] };
  policy: StrandedPolicy;
  traits: Traits;
  /** False where nothing is copied, or where the brokers deliver stranded records by themselves. */
  listsStranded: boolean;
  serving: ObservedSide;
  /** The standby is fenced, and these facts were observed after the fence. */
  standby: ObservedSide;
}

/** Whether the standby was the old flow's source. If not, a second move came before the link could reverse. */
export function changesDirection({ record, standby }: ReversalInput): boolean {
  return standby.name === record.flow.from;
}

/** A topic as it is now on the serving side, which is the new flow's source, and on the standby, which is its target. */
export interface TopicOnBothSides {
  source: Topic;
  target: Topic;
}

import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { givingUp, sizeOf } from "../stranded/ranges.ts";
import { acceptanceOf } from "../topics/decide.ts";
import type { ReversalInput } from "./reverse.ts";
import { reverseTopic } from "./reverse-topic.ts";

/** Turns the topics that a turn held back, once accepted. No checkpoint holds for them, so all that is on the standby is stranded. */
export function unblockTopics(input: ReversalInput): { record: LinkRecord; actions: Action[]; problems: Outcome[] } {
  let { record } = input;
  const actions: Action[] = [];
  const problems: Outcome[] = [];
  for (const held of input.record.blockedTopics ?? []) {
    if (!input.spec.acceptReplaced?.includes(acceptanceOf(held.topic))) {
      problems.push(stalled(held.reason, held.message));
      continue;
    }
    const { flow, stranded, action, problem } = reverseTopic(input, record.flow, held.topic.name, "untrusted");
    if (action) actions.push(action);
    if (problem) {
      problems.push(problem);
      continue;
    }
    const totals = givingUp(record.totals, [held.topic.name]);
    record = {
      ...record,
      flow,
      stranded: [...record.stranded, ...stranded],
      blockedTopics: record.blockedTopics?.filter((it) => it !== held),
      totals: { ...totals, stranded: totals.stranded + sizeOf(stranded) },
    };
  }
  return { record, actions, problems };
}

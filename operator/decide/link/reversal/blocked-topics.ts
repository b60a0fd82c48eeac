import { isListedReason } from "../../../../crds/reasons.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import type { Action } from "../../model/decision.ts";
import { givingUp, sizeOf } from "../stranded/totals.ts";
import { isAccepted } from "../topics/identity.ts";
import type { ReversalInput } from "./input.ts";
import { reverseTopic } from "./reverse-topic.ts";

/**
 * Reverses each blocked topic that a person has accepted, and reports the others as problems. No checkpoint is valid
 * for a blocked topic, so all that the standby has of it is stranded.
 */
export function unblockTopics(input: ReversalInput): { record: LinkRecord; actions: Action[]; problems: Outcome[] } {
  let { record } = input;
  const actions: Action[] = [];
  const problems: Outcome[] = [];
  for (const blocked of input.record.blockedTopics ?? []) {
    if (!isAccepted(input.spec, blocked.topic)) {
      problems.push(stalled(isListedReason(blocked.reason) ? blocked.reason : "Refused", blocked.message));
      continue;
    }
    const { flow, stranded, action, problem } = reverseTopic(input, record.flow, blocked.topic.name, "untrusted");
    if (action) actions.push(action);
    if (problem) {
      problems.push(problem);
      continue;
    }
    const totals = givingUp(record.totals, [blocked.topic.name]);
    record = {
      ...record,
      flow,
      stranded: [...record.stranded, ...stranded],
      blockedTopics: record.blockedTopics?.filter((it) => it !== blocked),
      totals: { ...totals, stranded: totals.stranded + sizeOf(stranded) },
    };
  }
  return { record, actions, problems };
}

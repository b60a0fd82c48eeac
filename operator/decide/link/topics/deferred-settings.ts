import { sameJson } from "../../../../common/json.ts";
import { isRestored, isSealed } from "../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Action } from "../../model/decision.ts";
import { hasLookedFor } from "../../model/observed-topics.ts";
import type { Side } from "../../model/side.ts";
import { identityProblem, specOf } from "./decide.ts";

/**
 * Gives a stopped flow's target the settings that were withheld while it took copies. After Promote, or a restore, each
 * is forgotten once it shows, so that a later change by hand stands.
 */
export function restoreSettings(
  record: LinkRecord,
  { name: on, facts }: Side,
): { record: LinkRecord; actions: Action[] } {
  const actions: Action[] = [];
  const done = isRestored(record);
  const topics = record.flow.topics.map((linked) => {
    const topic = facts?.topics.get(linked.name)?.value;
    if (done && facts && hasLookedFor(facts, [linked.name]) && identityProblem(linked, "Target", on, facts))
      return { ...linked, deferredSettings: undefined };
    if ((!isSealed(record) && !done) || !linked.deferredSettings || topic?.id !== linked.targetId) return linked;
    const owed = Object.entries(facts?.info.cannotManage?.settings ? {} : linked.deferredSettings).filter(
      ([name, value]) => name in topic.settings && !sameJson(value, topic.settings[name]),
    );
    if (owed.length === 0) return record.reversalPending || done ? { ...linked, deferredSettings: undefined } : linked;
    const settings = { ...topic.settings, ...Object.fromEntries(owed) };
    actions.push({ do: "ensureTopic", on, topic: { ...specOf(topic), settings } });
    return linked;
  });
  return { record: { ...record, flow: { ...record.flow, topics } }, actions };
}

export function hasDeferredSettings({ flow }: LinkRecord): boolean {
  return flow.topics.some(({ deferredSettings }) => deferredSettings);
}

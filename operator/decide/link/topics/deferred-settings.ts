import { sameJson } from "../../../../common/json.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Action } from "../../model/decision.ts";
import type { Side } from "../../model/side.ts";
import { hasLookedFor, identityProblem, specOf } from "./decide.ts";

/**
 * Gives a stopped flow's target the settings that were withheld while it took copies. After Promote, or a restore, each
 * is forgotten once it shows, so that a later change by hand stands.
 */
export function restoreSettings(
  record: LinkRecord,
  { name: on, facts }: Side,
): { record: LinkRecord; actions: Action[] } {
  const actions: Action[] = [];
  const done = record.restore?.done;
  const topics = record.flow.topics.map((pinned) => {
    const topic = facts?.topics.get(pinned.name)?.value;
    if (done && facts && hasLookedFor(facts, [pinned.name]) && identityProblem(pinned, "Target", on, facts))
      return { ...pinned, deferredSettings: undefined };
    if ((record.sealedBy === undefined && !done) || !pinned.deferredSettings || topic?.id !== pinned.targetId)
      return pinned;
    const owed = Object.entries(facts?.info.cannotManage?.settings ? {} : pinned.deferredSettings).filter(
      ([name, value]) => name in topic.settings && !sameJson(value, topic.settings[name]),
    );
    if (owed.length === 0) return record.reversalPending || done ? { ...pinned, deferredSettings: undefined } : pinned;
    const settings = { ...topic.settings, ...Object.fromEntries(owed) };
    actions.push({ do: "ensureTopic", on, topic: { ...specOf(topic), settings } });
    return pinned;
  });
  return { record: { ...record, flow: { ...record.flow, topics } }, actions };
}

export function hasDeferredSettings({ flow }: LinkRecord): boolean {
  return flow.topics.some(({ deferredSettings }) => deferredSettings);
}

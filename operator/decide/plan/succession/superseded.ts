import { coveredBy } from "../../../../common/patterns.ts";
import type { Assessment } from "../../link/assess.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import { catchUpEdit, type PlanRecord } from "../record.ts";
import type { PlanView } from "../view.ts";
import { inherit, otherPlans } from "./inherit.ts";

const nameOf = ({ seen }: Assessment): string => seen.link.metadata.name;

/** The last epoch used on these links, the side that they say serves, and the other plan that is furthest on. */
function latestOf(view: PlanView, links: Assessment[]): { epoch: number; serving: string; plan?: PlanRecord } {
  const [link] = links.flatMap(({ journal }) => journal.record ?? []).sort((left, right) => right.epoch - left.epoch);
  const names = links.map(nameOf);
  const plan = otherPlans(view).find((other) => other.links.some((name) => names.includes(name)));
  return { epoch: Math.max(link?.epoch ?? 0, plan?.epoch ?? 0), serving: link?.serving ?? view.record.serving, plan };
}

function staleManifest({ plan }: PlanView, epoch: number, serving: string): Outcome {
  const message = `These links have reached epoch ${epoch}, with ${serving} serving. ${catchUpEdit(plan, { epoch, requested: serving, serving })}`;
  return stalled("StaleManifest", message);
}

/** A new plan carries on from its links' last epoch, so that its moves outrank every earlier record. */
export function startsBehind(view: PlanView): Outcome | undefined {
  const { epoch, serving } = latestOf(view, view.links);
  return view.plan.spec.epoch < epoch ? staleManifest(view, epoch, serving) : undefined;
}

export function abandonedMove({ links }: PlanView): Outcome | undefined {
  const link = links.find(({ journal: { record } }) => record?.sealedBy !== undefined && !record.reversalPending);
  if (!link) return undefined;
  const message = `Another plan's move left ReplicationLink ${nameOf(link)} sealed. Apply that plan again, and let the move end.`;
  return stalled("MoveAbandoned", message);
}

/**
 * A record that its links have left behind, as when a rename is reverted, must not be enforced. Once the manifest
 * has caught up, `record` replaces it, and any higher epoch is then an ordinary move.
 */
export function overtaken(view: PlanView): { objection?: Outcome; record?: PlanRecord } {
  const { plan, record } = view;
  const { epoch } = latestOf(view, view.links);
  if (epoch <= record.epoch) return {};
  // A link that is only now being added has no say in which side serves.
  const members = view.links.filter((link) => record.links.includes(nameOf(link)));
  const own = latestOf(view, members);
  const serving = own.epoch > record.epoch ? own.serving : record.serving;
  if (plan.spec.epoch < epoch || (plan.spec.epoch === epoch && plan.spec.active !== serving))
    return { objection: staleManifest(view, epoch, serving) };
  if (own.epoch <= record.epoch) return {};

  const caughtUp = { ...record, epoch: own.epoch, requested: serving, serving, move: undefined, restart: [] };
  const successor = own.plan;
  // With no other plan to account for it, the one journal that can be read has missed this plan's own move.
  if (!successor || successor.epoch <= record.epoch) return { record: caughtUp };
  // What the successor did not take over has not moved, and must join afresh.
  const links = record.links.filter((name) => successor.links.includes(name));
  const topics = record.topics.filter((topic) => coveredBy(successor.topics, topic));
  const objection = abandonedMove(view);
  return objection
    ? { objection }
    : { record: inherit({ ...view, record: { ...caughtUp, links, topics } }, successor) };
}

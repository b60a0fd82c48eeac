import { coveredBy } from "../../../../common/patterns.ts";
import type { LinkReport } from "../../link/report.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import { catchUpEdit, type PlanRecord } from "../record.ts";
import type { PlanView } from "../view.ts";
import { inherit, otherPlans } from "./inherit.ts";

/** How far some links have got, under any plan. */
interface Latest {
  /** The last epoch used on the links, or 0 if no plan has moved them. */
  epoch: number;
  /** The side that the links take to be serving. */
  serving: string;
  /** Of the other plans that have had one of the links, the one with the highest epoch. */
  plan: PlanRecord | undefined;
}

function latestOf(view: PlanView, links: LinkReport[]): Latest {
  const [flow] = links.flatMap((link) => link.flow ?? []).sort((left, right) => right.epoch - left.epoch);
  const names = links.map(({ name }) => name);
  const [plan] = otherPlans(view, names);
  return { epoch: Math.max(flow?.epoch ?? 0, plan?.epoch ?? 0), serving: flow?.serving ?? view.record.serving, plan };
}

function staleManifest({ plan }: PlanView, epoch: number, serving: string): Outcome {
  const cure = catchUpEdit(plan, { epoch, requested: serving, serving });
  return stalled("StaleManifest", `These links have reached epoch ${epoch}, with ${serving} serving. ${cure}`);
}

/** Objects to a new plan whose epoch is below its links' last. Its moves must outrank every earlier record. */
export function startsBehind(view: PlanView): Outcome | undefined {
  const { epoch, serving } = latestOf(view, view.links);
  return view.plan.spec.epoch < epoch ? staleManifest(view, epoch, serving) : undefined;
}

/** Objects to taking over a link that another plan's move has sealed, and has neither promoted nor undone. */
export function abandonedMove({ links }: PlanView): Outcome | undefined {
  const link = links.find(({ flow }) => flow?.isSealed && !flow.isReversalPending);
  if (!link) return undefined;
  const message = `Another plan's move left ReplicationLink ${link.name} sealed. Apply that plan again, and let the move end.`;
  return stalled("MoveAbandoned", message);
}

/**
 * Finds out whether the plan's links have moved on without its record, as when a rename is reverted after a move. Such
 * a record must not be enforced. There is an `objection` until the manifest has caught up with the links. `caughtUp`
 * then replaces the record, and any higher epoch is an ordinary move. Neither is set for a record that is up to date.
 */
export function supersession(view: PlanView): { objection?: Outcome; caughtUp?: PlanRecord } {
  const { plan, record } = view;
  const { epoch } = latestOf(view, view.links);
  if (epoch <= record.epoch) return {};
  // A link that is only now being added has no say in which side serves.
  const members = view.links.filter(({ name }) => record.links.includes(name));
  const ofMembers = latestOf(view, members);
  const haveMembersMoved = ofMembers.epoch > record.epoch;
  const serving = haveMembersMoved ? ofMembers.serving : record.serving;
  const isManifestBehind = plan.spec.epoch < epoch || (plan.spec.epoch === epoch && plan.spec.active !== serving);
  if (isManifestBehind) return { objection: staleManifest(view, epoch, serving) };
  if (!haveMembersMoved) return {};

  const caughtUp = { ...record, epoch: ofMembers.epoch, requested: serving, serving, move: undefined, restart: [] };
  const successor = ofMembers.plan;
  // If no other plan accounts for the links' epoch, the one journal that can be read has missed this plan's own move.
  if (!successor || successor.epoch <= record.epoch) return { caughtUp };
  const objection = abandonedMove(view);
  if (objection) return { objection };
  // The links and topics that the successor did not take over have not moved, and must join the plan afresh.
  const links = record.links.filter((name) => successor.links.includes(name));
  const topics = record.topics.filter((topic) => coveredBy(successor.topics, topic));
  return { caughtUp: inherit({ ...view, record: { ...caughtUp, links, topics } }, successor) };
}

import type { Plan } from "../../crds/schema/plan.ts";
import { listsStep } from "../decide/plan/move/pending-steps.ts";
import { hasReached, stepOf } from "../decide/plan/record.ts";
import { isDrilling } from "./links.ts";
import type { Metric } from "./metric.ts";

export const PLAN_METRICS: Metric<Plan>[] = [
  {
    name: "plan_epoch",
    help: "The plan's epoch, labelled with the side that serves.",
    labels: ["active"],
    read: ({ status }) => [[{ active: status?.active ?? "" }, status?.epoch]],
  },
  {
    name: "plan_move",
    help: "1 for the step of the move under way.",
    labels: ["move", "step"],
    read: ({ status: { move } = {} }) => (move ? [[{ move: move.kind, step: stepOf(move) }, 1]] : []),
  },
  {
    name: "plan_old_side_unfenced",
    help: "1 while the side that a move left is not known to refuse the application's writes.",
    read({ status: { move, owed } = {} }) {
      if (!move || !hasReached(move, "Protect")) return false;
      // While the pending steps are unknown, a forced move is not known to have fenced the old side.
      return owed ? listsStep(owed, "Fence") : move.kind === "forced";
    },
  },
  {
    name: "plan_rehearsing",
    help: "1 in a dry run, or while one of its links has a drill.",
    read: ({ metadata, spec }, { caches }) =>
      spec.dryRun ||
      caches.links.list(metadata.namespace).some((link) => spec.links.includes(link.metadata.name) && isDrilling(link)),
  },
  {
    name: "plan_operator_in_active_region",
    help: "1 if losing the region that serves would take the operator with it.",
    read({ metadata, status }, { caches, region }) {
      const spec = status?.active ? caches.clusters.get(metadata.namespace, status.active)?.spec : undefined;
      // Without both names, a Cluster whose workloads run in the operator's own Kubernetes cluster counts as beside it.
      return spec && (region && spec.region ? region === spec.region : spec.site === undefined);
    },
  },
];

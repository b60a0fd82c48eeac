import { listed } from "../../../common/text.ts";
import type { Plan, PlanSpec } from "../../../crds/schema/plan.ts";
import { isPaired, type LinkInput, type PairedLink } from "../link/model/input.ts";
import { modeOf } from "../link/modes/modes.ts";
import { type LinkReport, reportLink } from "../link/report.ts";
import { type Outcome, stalled, waiting } from "../model/conditions.ts";
import type { Pair } from "../model/side.ts";

/** The links that a plan names, sorted by whether it can use them. */
export interface Members {
  links: LinkReport[];
  /** The links that the plan cannot use. An absent link blocks a planned move, and never a forced move or an undo. */
  absent: { name: string; problem: Outcome }[];
}

export function membersOf(plan: Plan, pair: Pair | undefined, inputs: Map<string, LinkInput | undefined>): Members {
  const members: Members = { links: [], absent: [] };
  for (const [name, input] of inputs) {
    if (!input) {
      const message = `ReplicationLink ${name} does not exist. Apply it, or take it out of spec.links.`;
      members.absent.push({ name, problem: waiting("LinkMissing", message) });
    } else if (!isPaired(input)) {
      const message = `Remote ${input.link.spec.remote} does not exist. Apply it.`;
      members.absent.push({ name, problem: waiting("RemoteMissing", message) });
    } else {
      const problem = whyUnusable(plan, pair, input);
      if (problem) members.absent.push({ name, problem });
      else members.links.push(reportLink(input));
    }
  }
  return members;
}

function whyUnusable(plan: Plan, planPair: Pair | undefined, { link, pair, goal }: PairedLink): Outcome | undefined {
  const subject = `ReplicationLink ${link.metadata.name}`;
  if (!modeOf(link).canFailOver) {
    const why = link.spec.mode === "readReplica" ? "is a read replica or an archive" : "serves on both sides";
    return stalled("InvalidSpec", `${subject} ${why}, so it is never moved. Take it out of spec.links.`);
  }
  const clusters = planPair?.map(({ name }) => name) ?? [];
  if (pair.some(({ name }) => !clusters.includes(name)))
    return stalled(
      "InvalidSpec",
      `${subject} joins other clusters than ${listed(clusters)}. Give it a plan of its own.`,
    );
  if (goal?.plan.uid !== plan.metadata.uid)
    return stalled("LinkTaken", `${subject} already belongs to FailoverPlan ${goal?.plan.name}.`);
  return undefined;
}

/** The problem to show if a field of the spec names a cluster that is not one of the plan's two. */
export function unknownCluster(pair: Pair, field: string, name: string | undefined): Outcome | undefined {
  const clusters = pair.map((side) => side.name);
  if (name === undefined || clusters.includes(name)) return undefined;
  return stalled("InvalidSpec", `${field} is ${name}, and must be one of the links' clusters: ${listed(clusters)}.`);
}

export function unknownSide(pair: Pair, { active, presumeLost }: PlanSpec): Outcome | undefined {
  return unknownCluster(pair, "spec.active", active) ?? unknownCluster(pair, "spec.presumeLost", presumeLost);
}

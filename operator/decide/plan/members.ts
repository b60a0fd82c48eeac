import { listed } from "../../../common/text.ts";
import type { Plan, PlanSpec } from "../../../crds/schema/plan.ts";
import { type Assessment, assessLink } from "../link/assess.ts";
import { isPaired, type LinkInput } from "../link/input.ts";
import { modeOf } from "../link/modes/modes.ts";
import { type Outcome, stalled, waiting } from "../model/conditions.ts";
import type { Pair } from "../model/side.ts";

export interface Members {
  links: Assessment[];
  /** The links that the plan cannot use. They hold back a planned move, and never a forced one or an undo. */
  absent: { name: string; problem: Outcome }[];
}

export function membersOf(plan: Plan, pair: Pair | undefined, found: Map<string, LinkInput | undefined>): Members {
  const members: Members = { links: [], absent: [] };
  const clusters = pair?.map(({ name }) => name) ?? [];
  for (const [name, seen] of found) {
    const link = `ReplicationLink ${name}`;
    const without = (problem: Outcome): number => members.absent.push({ name, problem });
    if (!seen) without(waiting("LinkMissing", `${link} does not exist. Apply it, or take it out of spec.links.`));
    else if (!isPaired(seen))
      without(waiting("RemoteMissing", `Remote ${seen.link.spec.remote} does not exist. Apply it.`));
    else if (!modeOf(seen.link).canFailOver) {
      const why = seen.link.spec.mode === "readReplica" ? "is a read replica or an archive" : "serves on both sides";
      without(stalled("InvalidSpec", `${link} ${why}, so it is never moved. Take it out of spec.links.`));
    } else if (seen.pair.some((side) => !clusters.includes(side.name))) {
      without(
        stalled("InvalidSpec", `${link} joins other clusters than ${listed(clusters)}. Give it a plan of its own.`),
      );
    } else if (seen.plan?.metadata.uid !== plan.metadata.uid) {
      without(stalled("LinkTaken", `${link} already belongs to FailoverPlan ${seen.plan?.metadata.name}.`));
    } else members.links.push(assessLink(seen));
  }
  return members;
}

export function unknownCluster(pair: Pair, field: string, name: string | undefined): Outcome | undefined {
  const clusters = pair.map((side) => side.name);
  if (name === undefined || clusters.includes(name)) return undefined;
  return stalled("InvalidSpec", `${field} is ${name}, and must be one of the links' clusters: ${listed(clusters)}.`);
}

export function unknownSide(pair: Pair, { active, presumeLost }: PlanSpec): Outcome | undefined {
  return unknownCluster(pair, "spec.active", active) ?? unknownCluster(pair, "spec.presumeLost", presumeLost);
}

import { waiting } from "../../model/conditions.ts";
import { areGrantsFenced } from "../acls/fence-grants.ts";
import { aliasAt } from "../alias/alias.ts";
import { unknownCluster, unknownSide } from "../members.ts";
import { servingSide, standbySide } from "../view.ts";
import { fencedWorkloads, pausesFor } from "../workloads/autoscalers.ts";
import { runningConsumers } from "../workloads/consumers.ts";
import { describeWorkload, listedWorkloads, unusableAt, workloadsAt } from "../workloads/workloads.ts";
import { type Check, firstObjection } from "./check.ts";

export const bothSidesAnswer: Check = ({ pair }) => firstObjection(pair, ({ problem }) => problem);

export const standbyAnswers: Check = (view) => {
  const { problem } = standbySide(view);
  return problem && waiting("StandbyUnreachable", problem.message);
};

export const servingSideAnswers: Check = (view) => {
  const { name, problem } = servingSide(view);
  if (!problem) return servingSideIsWhole(view);
  const epoch = Math.max(view.record.epoch, view.plan.spec.epoch) + 1;
  const cure = `If ${name} is lost, set active: ${standbySide(view).name}, epoch: ${epoch}, presumeLost: ${name}.`;
  return waiting("ActiveUnreachable", `${problem.message} ${cure}`);
};

/** Objects to a serving side that answers but has lost its data. */
export const servingSideIsWhole: Check = ({ links }) => firstObjection(links, ({ flow }) => flow?.servingSideLoss());

/** Passes once each site has been asked for the alias and for every workload, whatever it answered. */
export const sitesAnswer: Check = (view) =>
  firstObjection(view.pair, (side) => {
    const areWorkloadsKnown = workloadsAt(listedWorkloads(view.plan), side).every(
      ({ workload, object }) => object !== undefined || unusableAt([workload], side),
    );
    if (areWorkloadsKnown && aliasAt(view, side).known) return undefined;
    return waiting("SiteUnreachable", side.site.unknown ?? `The site of ${side.name} is being read.`);
  });

export const namesAreKnown: Check = ({ pair, plan }) =>
  unknownSide(pair, plan.spec) ??
  firstObjection(listedWorkloads(plan), (it) =>
    unknownCluster(pair, `The cluster of ${describeWorkload(it)}`, it.cluster),
  );

export const standbyIsFenced: Check = (view) => {
  const standby = standbySide(view);
  const areConsumersStopped = runningConsumers(view, standby).length === 0;
  const areAutoscalersPaused = pausesFor(view, standby, fencedWorkloads(view, standby)).length === 0;
  if (areGrantsFenced(view, standby) && areConsumersStopped && areAutoscalersPaused) return undefined;
  return waiting("StandbyNotHeld", `The application is not yet kept off ${standby.name}.`);
};

import { isSealed } from "../../../pod-contract/link-phase.ts";
import { LINK_KEY, linkRecordIn, PLAN_KEY, planRecordIn } from "../model/cluster.ts";
import type { Checker } from "./broken.ts";

/**
 * Both sides are open only between a forced move and the reversal that follows the lost side's fence. No copier writes
 * to, or moves a position on, a side that is open.
 */
export const oneClusterTakesWrites: Checker = (world, broken) => {
  /** By side, the epoch of the last forced move that went on without it. */
  const abandoned = new Map<string, number>();
  /** A limit of the design: a request that is on its way when an install stands down can still land. */
  const openedLate = new Set<string>();
  let reversedAt = 0;

  return (event) => {
    if (event.is === "acted" && event.action.do === "grant") {
      const { decided, name } = event.install;
      if (decided && decided.remote.status.owner?.install !== name) openedLate.add(event.on.name);
    }
    for (const side of openedLate) if (event.is === "settled" || !world.named(side).open) openedLate.delete(side);

    if (event.is === "journalled" && event.entry.key === PLAN_KEY) {
      const move = planRecordIn(event.entry)?.move;
      if (move?.kind === "forced" && move.epoch > reversedAt) abandoned.set(move.from, move.epoch);
    } else if (event.is === "journalled" && event.entry.key === LINK_KEY) {
      const [record, before] = [event.entry, event.before].map(linkRecordIn);
      if (!record || record.flow.id === before?.flow.id || isSealed(record)) return;
      reversedAt = Math.max(reversedAt, record.epoch);
      for (const [side, epoch] of abandoned) if (epoch <= reversedAt) abandoned.delete(side);
    } else if (event.is === "copied" || event.is === "positioned") {
      if (event.on.open) broken(`${event.by.name} got past the seal on ${event.on.name}, which takes writes.`);
    } else if (event.is === "acted" && event.action.do === "grant" && event.install.spec.presumeLost) {
      // Two installs that each go on without the other's side may finish or cancel a planned move instead.
      const { presumeLost, epoch } = event.install.spec;
      if (world.installs.some(({ spec }) => spec.presumeLost === event.on.name) && presumeLost !== event.on.name)
        abandoned.set(presumeLost, epoch);
    } else if (event.is === "settled") abandoned.clear();

    if (event.is === "produced" || event.is === "acted" || event.is === "settled") {
      if (abandoned.size + openedLate.size === 0 && world.clusters.every(({ open }) => open))
        broken("Both sides take writes, and no forced move is waiting to fence one.");
    }
  };
};

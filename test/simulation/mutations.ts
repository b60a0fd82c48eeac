import type { PROMISES } from "./promises/all.ts";
import type { Mutation } from "./run.ts";

/** Each takes one safeguard out of the product, and names the promise that rests on it. */
export const MUTATIONS: (Mutation & { without: string; breaks: keyof typeof PROMISES })[] = [
  {
    without: "the fence",
    breaks: "2. One cluster takes the application's writes",
    file: "operator/decide/plan/acls/fence-grants.ts",
    find: "if (!fencesByRights(view)) return [];",
    replace: "if (!fencesByRights(view) || side.name === view.record.move?.from) return [];",
  },
  {
    // The order to stop is still journalled, so only a copier that does not read it gets through.
    without: "the seal",
    breaks: "2. One cluster takes the application's writes",
    file: "operator/decide/model/rights/grants.ts",
    find: "!superusers.includes(user)",
    replace: '!superusers.includes(user) && !user.startsWith("repl-from-")',
  },
  {
    without: "the epoch check",
    breaks: "7. Only a person moves traffic",
    file: "operator/decide/plan/move/transitions.ts",
    find: "if (obeyed && spec.epoch > record.epoch)",
    replace: "if (!spec.dryRun && (spec.epoch > record.epoch || spec.active !== (move?.to ?? record.serving)))",
  },
  {
    without: "the drain",
    breaks: "1. No acknowledged record is lost",
    file: "operator/decide/plan/move/steps.ts",
    find: "Drain: { planned: drain },\n  Positions: { planned: positions },",
    replace: "Drain: {}, Positions: {},",
  },
  {
    without: "the list of stranded records",
    breaks: "3. A consumer never skips a copied record",
    file: "operator/decide/link/reversal/reverse-topic.ts",
    find: ".filter(({ from, to }) => from < to)",
    replace: ".filter(() => false)",
  },
  {
    without: "going on without the lost journal",
    breaks: "4. A forced move needs nothing from the lost region",
    file: "operator/decide/model/journals.ts",
    find: "name !== lost(best?.record)",
    replace: "name",
  },
  {
    without: "the journalled scales",
    breaks: "5. Every step can be repeated",
    file: "operator/decide/plan/move/transitions.ts",
    find: "record.scales[objectKey(it)] || 1",
    replace: "1",
  },
  {
    without: "the heartbeat's age",
    breaks: "6. Status never reads healthier than is known",
    file: "operator/decide/link/status/lag.ts",
    find: " && silentForMs < STALE_AFTER_MS",
    replace: "",
  },
];

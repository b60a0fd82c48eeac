import type { Mutation } from "./bundle.ts";
import type { CaseName } from "./cases.ts";
import type { PROMISES } from "./promises/all.ts";

interface CaughtMutation extends Mutation {
  without: string;
  breaks: keyof typeof PROMISES;
  /** The case in which it breaks that promise. A search among seeds would take minutes. */
  scripted: CaseName;
}

/** Each takes one safeguard out of the product, and names the promise that rests on it. */
export const MUTATIONS: CaughtMutation[] = [
  {
    // The application writes on after the seal, so a record is left behind before the other side is opened too.
    without: "the fence",
    breaks: "1. No acknowledged record is lost",
    scripted: "the replicator freezes as a planned move fences its source",
    file: "operator/decide/plan/acls/fence-grants.ts",
    find: "if (!fencesByRights(view)) return [];",
    replace: "if (!fencesByRights(view) || side.name === view.record.move?.from) return [];",
  },
  {
    // The order to stop is still journalled, so only a copier that does not read it gets through.
    without: "the seal",
    breaks: "2. One cluster takes the application's writes",
    scripted: "copies that were on their way arrive after a forced move",
    file: "operator/decide/model/rights/grants.ts",
    find: "!superusers.includes(user)",
    replace: '!superusers.includes(user) && !user.startsWith("repl-from-")',
  },
  {
    without: "the epoch check",
    breaks: "7. Only a person moves traffic",
    scripted: "the first manifest is applied again after a move",
    file: "operator/decide/plan/move/transitions.ts",
    find: "if (obeyed && spec.epoch > record.epoch)",
    replace: "if (!spec.dryRun && (spec.epoch > record.epoch || spec.active !== (move?.to ?? record.serving)))",
  },
  {
    without: "the drain",
    breaks: "1. No acknowledged record is lost",
    scripted: "the replicator freezes as a planned move fences its source",
    file: "operator/decide/plan/move/steps.ts",
    find: "Drain: { planned: drain },\n  Positions: { planned: positions },",
    replace: "Drain: {}, Positions: {},",
  },
  {
    without: "the list of stranded records",
    breaks: "1. No acknowledged record is lost",
    scripted: "a region is lost while its consumers are behind",
    file: "operator/decide/link/reversal/reverse-topic.ts",
    find: ".filter(({ from, to }) => from < to)",
    replace: ".filter(() => false)",
  },
  {
    without: "going on without the lost journal",
    breaks: "4. A forced move needs nothing from the lost region",
    scripted: "a region is lost while its consumers are behind",
    file: "operator/decide/model/journals.ts",
    find: "name !== lost(best?.record)",
    replace: "name",
  },
  {
    without: "the journalled scales",
    breaks: "5. Every step can be repeated",
    scripted: "the replicator freezes as a planned move fences its source",
    file: "operator/decide/plan/move/transitions.ts",
    find: "record.scales[objectKey(it)] || 1",
    replace: "1",
  },
  {
    without: "the heartbeat's age",
    breaks: "6. Status never reads healthier than is known",
    scripted: "a replicator freezes for a minute",
    file: "operator/decide/link/status/lag.ts",
    find: " && silentForMs < STALE_AFTER_MS",
    replace: "",
  },
  {
    without: "the translation of positions",
    breaks: "3. A consumer never skips a copied record",
    scripted: "a region is lost while its consumers are behind",
    file: "brokers/kafka/positions/offset-translator.ts",
    find: "Math.min(target, state.mappedBelow)",
    replace: "state.mappedBelow",
  },
  {
    without: "the search for copies that were not journalled",
    breaks: "5. Every step can be repeated",
    scripted: "a replicator is killed with copies that it has not journalled",
    file: "brokers/kafka/sink/target-scanner.ts",
    find: "if (isCopyOf(copy, original))",
    replace: "if (false)",
  },
  {
    without: "the repair of compacted topics",
    breaks: "8. The two sides agree",
    scripted: "a region is lost while its consumers are behind",
    file: "operator/decide/link/risks/repairs.ts",
    find: "if (sidesAgree) continue;",
    replace: "continue;",
  },
  {
    without: "the wait for Narad to refresh its gauges",
    breaks: "3. A consumer never skips a copied record",
    scripted: "a queue's consumers stall while it grows",
    file: "brokers/narad/positions/frontier.ts",
    find: "earlier.end - Math.max(...lags)",
    replace: "end - Math.max(...lags)",
  },
  {
    without: "what a queue's flow inherits",
    breaks: "3. A consumer never skips a copied record",
    scripted: "a queue's copies expire on the survivor before the lost side returns",
    file: "operator/decide/link/reversal/strategy.ts",
    find: "inheritanceOf(input, before, index) ?? null",
    replace: "null",
  },
  {
    without: "a queue's checkpoints",
    breaks: "5. Every step can be repeated",
    scripted: "a queue's replicator is killed while its consumers are behind",
    file: "replicator/copy/flow-copies.ts",
    find: "const first = resumed[id] ?? ",
    replace: "const first = (resumed[id] && { ...resumed[id], next: 0, logVersion: undefined }) ?? ",
  },
  {
    without: "the look at a sealed link's target",
    breaks: "2. One cluster takes the application's writes",
    scripted: "one install opens a side whose link is only sealed, and the other's record outranks its own",
    file: "operator/decide/link/advance.ts",
    find: "isCalledOff && isTargetOpen(input, record)",
    replace: "false",
  },
  {
    without: "the doubt about a serving source's ends",
    breaks: "5. Every step can be repeated",
    scripted: "a link reverses on old facts of its source, and newer checkpoints from its target",
    file: "operator/decide/link/reversal/reverse.ts",
    find: 'role === "Target" || changesDirection(input)',
    replace: "true",
  },
  {
    without: "the doubt about a report that is found after a gap",
    breaks: "6. Status never reads healthier than is known",
    scripted: "an install takes over after a week, and finds a report that it had not read",
    file: "operator/observe/broker/progress/journal.ts",
    find: " && atMs - this.readAtMs < MAX_GAP_MS",
    replace: "",
  },
  {
    without: "the search for what an earlier recovery stored",
    breaks: "5. Every step can be repeated",
    scripted: "the second region is lost while the first one's stranded records are recovered",
    file: "operator/decide/link/reversal/strategy.ts",
    find: "source.compacted ? [] : unrecoveredIn(input, id)",
    replace: "[]",
  },
  {
    without: "new users for a direction that runs again",
    breaks: "5. Every step can be repeated",
    scripted: "a zombie thaws after a move there and back",
    file: "operator/decide/link/advance.ts",
    find: 'done.event?.name === "newFlow" && ',
    replace: "false && ",
  },
  {
    without: "a waking zombie's fresh start",
    breaks: "5. Every step can be repeated",
    scripted: "a queue's zombie wakes while its source is down, and then both pods are replaced",
    file: "replicator/replicator.ts",
    find: "journalled > this.#version && ",
    replace: "false && ",
  },
];

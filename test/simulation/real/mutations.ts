import { required } from "../../../common/required.ts";
import { MUTATIONS } from "../mutations.ts";
import type { Mutation } from "../run.ts";
import type { CaseName } from "./cases.ts";
import type { PROMISES } from "./promises/all.ts";

interface CaughtMutation extends Mutation {
  without: string;
  breaks: keyof typeof PROMISES;
  /** The case in which it breaks that promise. A search among seeds would take minutes. */
  scripted: CaseName;
}

function ofDecisions(without: string, scripted: CaseName): CaughtMutation {
  return {
    ...required(
      MUTATIONS.find((it) => it.without === without),
      without,
    ),
    scripted,
  };
}

/** The model's mutations, and then some of the code that only this simulation runs. */
export const REAL_MUTATIONS: CaughtMutation[] = [
  {
    // The application writes on after the seal, so a record is left behind before the other side is opened too.
    ...ofDecisions("the fence", "the replicator freezes as a planned move fences its source"),
    breaks: "1. No acknowledged record is lost",
  },
  ofDecisions("the seal", "copies that were on their way arrive after a forced move"),
  ofDecisions("the epoch check", "the first manifest is applied again after a move"),
  ofDecisions("the drain", "the replicator freezes as a planned move fences its source"),
  {
    // Here a record that never reaches the serving side counts as lost, and not as skipped.
    ...ofDecisions("the list of stranded records", "a region is lost while its consumers are behind"),
    breaks: "1. No acknowledged record is lost",
  },
  ofDecisions("going on without the lost journal", "a region is lost while its consumers are behind"),
  ofDecisions("the journalled scales", "the replicator freezes as a planned move fences its source"),
  ofDecisions("the heartbeat's age", "a replicator freezes for a minute"),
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
];

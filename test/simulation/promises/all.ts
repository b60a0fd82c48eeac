import type { Checker } from "./checker.ts";
import { fewRecordsAreRepeated } from "./few-repeats.ts";
import { forcedMoveNeedsNothing } from "./forced-move.ts";
import { statusIsHonest } from "./honest-status.ts";
import { noRivalIsInvented } from "./no-false-rival.ts";
import { nothingIsLost } from "./no-loss.ts";
import { nothingIsSkipped } from "./no-skip.ts";
import { oneClusterTakesWrites } from "./one-writer.ts";
import { onlyAPersonMovesTraffic } from "./only-a-person.ts";
import { stepsCanBeRepeated } from "./repeatable.ts";
import { theSidesAgree } from "./sides-agree.ts";

/** The product catches some of its own faults, and only logs them. */
const nothingThrows: Checker = (world) => (event) => {
  if (event.is !== "logged") return;
  const { msg, err } = event.line;
  if (err || /is not a function|Cannot read prop|is not iterable|status is invalid|not simulated/.test(msg))
    world.crash(event.process, err ?? msg);
};

function both(one: Checker, other: Checker): Checker {
  return (world, broken) => {
    const listeners = [one(world, broken), other(world, broken)];
    return (event) => {
      for (const listener of listeners) listener(event);
    };
  };
}

export const PROMISES = {
  "1. No acknowledged record is lost": nothingIsLost,
  "2. One cluster takes the application's writes": oneClusterTakesWrites,
  "3. A consumer never skips a copied record": both(nothingIsSkipped, fewRecordsAreRepeated),
  "4. A forced move needs nothing from the lost region": forcedMoveNeedsNothing,
  "5. Every step can be repeated": stepsCanBeRepeated,
  "6. Status never reads healthier than is known": both(statusIsHonest, noRivalIsInvented),
  "7. Only a person moves traffic": onlyAPersonMovesTraffic,
  "8. The two sides agree": theSidesAgree,
  "Nothing throws": nothingThrows,
} satisfies Record<string, Checker>;

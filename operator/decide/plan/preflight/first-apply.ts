import { abandonedMove, startsBehind } from "../succession/superseded.ts";
import { aliasIsFree } from "./alias.ts";
import { allOf, type Check } from "./check.ts";
import { linksCanMove, linksHaveJoined } from "./links.ts";
import { bothSidesAnswer, namesAreKnown, sitesAnswer } from "./sides.ts";
import { standbyIsQuiet, workloadsAreDistinct, workloadsAreUsable } from "./workloads.ts";
import { fenceIsPossible } from "./writers.ts";

/**
 * Why a new plan must not be journalled yet. A plan fences its standby as soon as it has a record, so these checks make
 * sure that a first apply never harms production. The checks before a move are in `checks.ts`.
 */
export const firstApplyObjection: Check = allOf(
  linksCanMove,
  namesAreKnown,
  bothSidesAnswer,
  fenceIsPossible,
  startsBehind,
  linksHaveJoined,
  abandonedMove,
  sitesAnswer,
  workloadsAreUsable,
  workloadsAreDistinct,
  aliasIsFree,
  standbyIsQuiet,
);

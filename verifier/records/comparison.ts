import type { Subject } from "../logs/subject.ts";
import type { Window } from "../logs/window.ts";
import type { Alignment } from "./alignment.ts";
import type { Tally } from "./tally.ts";

/** The comparison of one partition, which lasts over all its slices. */
export interface Comparison {
  subject: Subject;
  window: Window;
  alignment: Alignment;
  tally: Tally;
}

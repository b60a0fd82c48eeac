import { listed, printable } from "../../common/text.ts";

/** What a broker's own reports say about losing one zone. */
export interface ZoneAudit {
  /** The zones that hold its data. Absent if it does not tell. */
  zones?: string[] | undefined;
  /** Each rule that is broken, the gravest first. */
  faults: ZoneFault[];
  /** What could not be checked and why, a sentence each. */
  unknown: string[];
  /** What is worth saying about a layout that would survive, such as a rule that it breaks harmlessly. */
  remarks?: ZoneFault[];
}

export interface ZoneFault {
  /** In CamelCase. */
  reason: string;
  /** Those that break it. Empty for a fault of the whole cluster. */
  topics: string[];
  /** The cause and the cure, in sentences that do not list the topics. */
  message: string;
}

/** Names that a broker gave, as they fit in a finding. */
export function few(names: string[]): string {
  return printable(listed(names, 3), 200);
}

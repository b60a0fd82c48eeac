import { unique } from "../../../../common/collections.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { recoversStranded, topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";
import type { Risk } from "../model/risk.ts";

/**
 * The topics whose diverted records are being copied to another topic. A reversal drops those ranges half done, and
 * starting them again would write their first records twice.
 */
export function divertedRisks({ stranded }: LinkRecord): Risk[] {
  return unique(stranded.filter((range) => !recoversStranded(range)).map(topicOfRange)).map((topic) => ({
    reason: "MovingDivertedRecords",
    subject: topic,
    message: `The diverted records of ${topic} are being moved to another topic, and a move now would repeat some. Let that finish.`,
  }));
}

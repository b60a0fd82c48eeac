import { counted } from "../../../../../common/text.ts";
import { drainEpochOf } from "../../../../../pod-contract/link-phase.ts";
import type { Copier } from "../../model/copier.ts";

/** The copier of a link that keeps only topics and settings in step. */
export const nothing: Copier = {
  keepsCheckpoints: false,
  start: () => [],
  report: ({ link }, { flow, serving, phase, quietMs = 0 }) => ({
    state: {
      state: "metadataOnly",
      cause: `Keeping ${counted(flow.topics.length, "topic")} on ${flow.to} in step with ${flow.from}. No records are copied: a move leaves them behind.`,
    },
    isHeard: false,
    figures: { dataAtRisk: `all that ${serving} holds: records are not copied, and stay behind` },
    conditions: [],
    caveats: [`The records of ${link.metadata.name} would stay behind on ${serving}, where they can still be read.`],
    isDrained: () => true,
    // Producers that were only scaled to zero may still be flushing.
    isPositioned: (epoch, waitedMs) => drainEpochOf({ phase }) === epoch && waitedMs >= quietMs,
    hasRecovered: true,
    protects: true,
  }),
};

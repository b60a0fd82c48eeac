import { counted } from "../../../../common/text.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Copier, LinkFigures } from "../model/copier.ts";
import { withRecoveredTopics } from "./recovered-topics.ts";

/** `copier`, remembering where the stranded records are, and counting those still to be recovered as data at risk. */
export function trackingStranded(copier: Copier): Copier {
  return {
    ...copier,
    note: (input, record) => withRecoveredTopics(input, copier.note?.(input, record) ?? record),
    report(input, record, problems) {
      const copying = copier.report(input, record, problems);
      return { ...copying, figures: withStrandedAtRisk(copying.figures, record) };
    },
  };
}

/** The lag covers only what the target lacks. Until a stranded record is recovered, the target has its only copy. */
function withStrandedAtRisk(figures: LinkFigures, { flow, serving }: LinkRecord): LinkFigures {
  const { dataAtRisk, records } = figures;
  if (dataAtRisk === undefined || !records?.waiting || serving !== flow.from) return figures;
  const stranded = `up to ${counted(records.waiting, "stranded record")} that only ${flow.to} has`;
  return { ...figures, dataAtRisk: `${dataAtRisk}, plus ${stranded}` };
}

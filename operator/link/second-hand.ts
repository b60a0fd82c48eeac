import type { LinkRecord } from "../../replicator/link-record.ts";
import type { Copying } from "./copiers/copier.ts";
import type { PairedLink } from "./seen.ts";

/** A link that reads a copy is no closer to production than that copy is, however small its own lag. */
export function withUpstream({ upstream }: PairedLink, { flow }: LinkRecord, copying: Copying): Copying {
  if (!upstream) return copying;
  const { figures, verdicts } = copying;
  const feeder = `ReplicationLink ${upstream.metadata.name}`;
  const keepsUp = upstream.status?.conditions?.some(
    ({ type, status }) => type === "RecoveryPointMet" && status === "True",
  );
  const message = `It keeps up with ${flow.from}, but ${feeder}, which feeds that, is behind or cannot be measured.`;
  return {
    ...copying,
    figures: { ...figures, dataAtRisk: `${figures.dataAtRisk}, plus what ${feeder} has not brought to ${flow.from}` },
    verdicts:
      keepsUp || !verdicts.RecoveryPointMet?.[0]
        ? verdicts
        : { ...verdicts, RecoveryPointMet: [undefined, "UpstreamBehind", message] },
  };
}

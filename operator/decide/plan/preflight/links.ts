import { reasonSet } from "../../../../crds/reasons.ts";
import type { LinkReport } from "../../link/report.ts";
import { type Outcome, stalled, waiting } from "../../model/conditions.ts";
import { standbySide } from "../view.ts";
import { type Check, firstObjection } from "./check.ts";

/** The most lag with which a planned move begins. Writes are paused while that lag is copied. */
const MAX_DRAIN_SECONDS = 5;
/** The reasons for which setting the final positions, also part of the write pause, would take too long. */
const SLOW_POSITIONS = reasonSet("FollowingBehind", "PositionsFailing");

/** Objects to a link that this plan can never move, as opposed to one that is only missing for now. */
export const linksCanMove: Check = ({ absent }) => absent.find(({ problem }) => problem.state === "stalled")?.problem;

export const linksHaveJoined: Check = ({ absent, links, record }) =>
  absent[0]?.problem ??
  firstObjection(links, ({ name, flow, outcome }) => {
    const subject = `ReplicationLink ${name}`;
    if (!flow) return { ...outcome, reason: "LinkNotReady", message: `${subject} has not started. ${outcome.message}` };
    if (record.links.includes(name) || flow.serving === record.serving) return undefined;
    const message = `${subject} copies from ${flow.serving}, so a new plan must start with active: ${flow.serving}.`;
    return stalled("ActiveIsNotSource", message);
  });

export const linksAreHealthy: Check = (view) =>
  firstObjection(view.links, (link) => whyUnhealthy(link, standbySide(view).name));

function whyUnhealthy(report: LinkReport, standby: string): Outcome | undefined {
  const { link, outcome, conditions, status } = report;
  const subject = `ReplicationLink ${report.name}`;
  if (outcome.state !== "ready") return waiting("LinkNotReady", `${subject}: ${outcome.message}`);
  if (!report.copiesRecords) return undefined;

  const lag = conditions.find(({ type }) => type === "RecoveryPointMet");
  if (!lag?.holds) return waiting("StandbyBehind", `${subject}: ${lag?.message}`);
  // The lag is known here, since the recovery point is met. A copier may measure it in only one of the two units.
  const { lagRecords = 0, lagSeconds = 0, capacity } = status;
  const drainSeconds = capacity ? lagRecords / capacity : lagSeconds;
  if (drainSeconds > MAX_DRAIN_SECONDS) {
    const message = `${subject} is ${lagRecords} records behind, and writes would pause until they were copied. Let it catch up.`;
    return waiting("StandbyBehind", message);
  }

  const shortRetention = conditions.find(({ reason }) => reason === "TargetRetentionShort");
  const slowPositions = conditions.find(({ type, reason }) => type === "FollowingAcks" && SLOW_POSITIONS.has(reason));
  const failing = shortRetention ?? slowPositions;
  if (failing) return waiting(failing.reason, `${subject}: ${failing.message}`);
  if (status.records?.waiting) {
    const delivering = `${subject} is still delivering ${status.records.waiting} stranded records.`;
    const transaction = report.risks.find(({ reason }) => reason === "TransactionOpen");
    return waiting("RecordsStranded", transaction ? `${delivering} ${transaction.message}` : delivering);
  }
  if (report.canCopyFrom(standby)) return undefined;
  return waiting("ReverseCredentialFailing", `Remote ${link.spec.remote} has no working user to copy from ${standby}.`);
}

import { partitionId } from "../../../../../brokers/api/model/offsets.ts";
import { listed } from "../../../../../common/text.ts";
import { timeOf } from "../../../../../common/time.ts";
import { byGravity, type Finding, type Verification, worstOf } from "../../../../../crds/schema/verification.ts";
import { MAX_FINDINGS, type VerifierOutcome } from "../../../../../pod-contract/verification.ts";
import type { Now } from "../../../model/decision.ts";
import { assessLink } from "../../assess.ts";
import { modeOf } from "../../modes/modes.ts";
import { compareMetadata } from "./metadata.ts";
import { askedTopics, notCompared, type Run } from "./scope.ts";

/** A change of a setting or a right is followed within this time, so one that is found is looked at until then. */
const CONFIRM_MS = 20_000;
/** How long the lists stay for a plugin that was killed before it could remove its request. */
const KEPT_MS = 300_000;

function ended(status: Verification, now: Now, all: Finding[], unlisted = 0): Verification {
  const findings = all.toSorted(byGravity).slice(0, MAX_FINDINGS);
  const moreFindings = unlisted + all.length - findings.length;
  return { ...status, result: worstOf(all), message: undefined, endTime: timeOf(now.ms), findings, moreFindings };
}

/** Ends a verification that cannot go on. */
export function givenUp(status: Verification, now: Now, why: string): Verification {
  return ended(status, now, [notCompared(why)]);
}

/** Ends a verification whose records have been compared, once its settings and rights have been too. */
export function concluded(run: Run, status: Verification, outcome: VerifierOutcome): Verification {
  const { now } = run.input;
  const { findings, notes } = compareMetadata(run);
  if (findings.length > 0 && now.ms - Date.parse(status.heardTime ?? status.startTime) < CONFIRM_MS)
    return { ...status, message: "Looking at the settings and rights again, to be sure." };
  const sync = assessLink(run.input).conditions.find(({ type }) => type === "FollowingAcks");
  const isSyncing = sync?.holds === true && !run.record.settings.paused;
  // A position that the link itself has yet to sync is no difference.
  const ofVerifier = outcome.findings.map((it): Finding => {
    const mayBePending = it.kind === "positionBehind" || it.kind === "positionMissing";
    if (isSyncing || !mayBePending) return it;
    return { ...it, result: "unknown", message: `${it.message} The link is not keeping positions in step now.` };
  });
  const { partitions, moreFindings } = outcome;
  // Server-side apply turns an object whose last field is removed into null, which the schema then refuses.
  const leftOut = Object.keys(outcome.leftOut).length > 0 ? outcome.leftOut : undefined;
  notes.push(...behindTransactions(run, status));
  return ended({ ...status, leftOut, partitions, notes }, now, [...ofVerifier, ...findings], moreFindings);
}

/** A transaction that hangs can hide any number of records from the verifier, as it does from consumers. */
function behindTransactions(run: Run, { startTime }: Verification): string[] {
  const { link, pair, now } = run.input;
  if (!modeOf(link).copies) return [];
  const tookMs = now.ms - Date.parse(startTime);
  return pair.flatMap(({ name: on, facts }) => {
    const held = askedTopics(run).flatMap(({ name }) =>
      (facts?.topics.get(name)?.value?.openTransactions ?? [])
        .filter(({ ageMs }) => ageMs >= tookMs)
        .map(({ partition }) => partitionId(name, partition)),
    );
    return held.length > 0 ? [`What follows a transaction that is open in ${listed(held)} on ${on} was not read.`] : [];
  });
}

/** A verification that has ended keeps its lists only while a person waits for them, since every status write has them. */
export function afterEnd(status: Verification, now: Now, isAsked: boolean): Verification {
  const { findings = [], moreFindings = 0, partitions, endTime = "" } = status;
  if ((isAsked && now.ms - Date.parse(endTime) < KEPT_MS) || (findings.length <= 1 && !partitions)) return status;
  const unlisted = Math.max(0, findings.length - 1);
  return { ...status, findings: findings.slice(0, 1), moreFindings: moreFindings + unlisted, partitions: undefined };
}

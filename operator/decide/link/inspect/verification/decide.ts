import { entryValue } from "../../../../../brokers/api/journal.ts";
import { formatDuration } from "../../../../../common/duration.ts";
import { digest } from "../../../../../common/json.ts";
import { timeOf } from "../../../../../common/time.ts";
import {
  VERIFY_ANNOTATION,
  type Verification,
  type VerifyRequest,
  verifyRequestSchema,
} from "../../../../../crds/schema/verification.ts";
import { keyOf } from "../../../../../kube/paths.ts";
import { isSealed } from "../../../../../pod-contract/link-phase.ts";
import { isSignedBy } from "../../../../../pod-contract/signing.ts";
import { verifierReportKey, verifierReportSchema } from "../../../../../pod-contract/verification.ts";
import { signingKeyOf } from "../../../credentials/logins.ts";
import { isWatching, ownershipOf } from "../../../model/ownership.ts";
import { sideNamed } from "../../../model/side.ts";
import { assessLink } from "../../assess.ts";
import { podsSide } from "../../copiers/replicator/pods.ts";
import type { PairedLink } from "../../model/input.ts";
import { type Inspection, requestIn } from "../request.ts";
import { cleaningUp, findLeftovers } from "./cleanup.ts";
import { afterEnd, concluded, givenUp } from "./ending.ts";
import { ordersOf } from "./orders.ts";
import { isOversizedSecret, startVerifier, verifierName, verifierObjects } from "./pod.ts";
import { type Run, scopeOf } from "./scope.ts";
import { admitVerifier, loginOn } from "./users.ts";

/** How long to wait for the link's record, and for the pod's next report, which may need its image pulled first. */
const PATIENCE_MS = { record: 30_000, pod: 300_000 };

/**
 * Runs `kubectl understudy verify`: makes a user that can only read, starts the verifier's pod where the link's
 * replicators run, shows its reports, and removes both again. The status is all that is remembered of a run. `forth` is
 * the input of the link's first direction.
 */
export function decideVerification(input: PairedLink, forth: PairedLink): Inspection<Verification> {
  const { link, now } = input;
  const request = requestIn(link, VERIFY_ANNOTATION, verifyRequestSchema);
  const before = link.status?.verification;
  const isNew = request !== undefined && request.id !== before?.request;
  const status = isNew
    ? { request: request.id, startTime: timeOf(now.ms), needsCleanup: before?.needsCleanup }
    : before;
  if (!status) return findLeftovers(input, undefined);
  if (status.result) return cleaningUp(input, afterEnd(status, now, request !== undefined));
  const end = (why: string): Inspection<Verification> => cleaningUp(input, givenUp(status, now, why));
  if (!request) return end("It was cancelled.");
  if (!request.asked) return end(`The annotation ${VERIFY_ANNOTATION} is not valid. Use kubectl understudy verify.`);
  if (input.deletingForMs !== undefined) return end("The link is being deleted.");
  const next = underWay(forth, request.asked, status);
  return next.status?.result ? cleaningUp(input, next.status) : next;
}

function underWay(forth: PairedLink, asked: VerifyRequest, before: Verification): Inspection<Verification> {
  const { input, journal, status: ofLink } = assessLink(forth);
  const { link, pair, install, goal, now } = input;
  const { record } = journal;
  const end = (why: string): Inspection<Verification> => ({ status: givenUp(before, now, why) });
  const ownership = ownershipOf(pair, link.metadata.namespace, install);
  if (isWatching(ownership)) return end("Another install is in charge. Verify there.");
  if (goal?.isMoveOpen || isSealed(record) || (record && record.flow.id !== (before.flow ?? record.flow.id)))
    return end("A move is under way, or was made meanwhile. Verify again once the plan is protected.");
  const silentMs = now.ms - Date.parse(before.heardTime ?? before.startTime);
  const unread = pair.find(({ facts }) => !facts);
  if (!record || ownership.state !== "ours" || (unread && before.flow === undefined)) {
    const why = unread
      ? `${unread.name} cannot be read. ${unread.problem?.message}`
      : `The link has not begun. ${ofLink.cause}`;
    const patienceMs = PATIENCE_MS[before.flow === undefined ? "record" : "pod"];
    return silentMs > patienceMs ? end(why) : { status: { ...before, message: why } };
  }

  const run = { input, record, asked };
  const status = { ...before, flow: record.flow.id, direction: ofLink.direction, sample: asked.sample };
  if (before.flow === undefined) {
    const { topics, skipped } = scopeOf(run);
    if (topics.length === 0) {
      const concluding = concluded(run, status, { findings: skipped, moreFindings: 0, leftOut: {}, partitions: [] });
      return { status: concluding.result ? concluding : { ...concluding, flow: undefined } };
    }
  }
  return withPod(run, { ...status, needsCleanup: true }, silentMs);
}

function withPod(run: Run, status: Verification, silentMs: number): Inspection<Verification> {
  const { input, record } = run;
  const { link, pair, credentials, now } = input;
  const key = verifierReportKey(keyOf(link));
  const signing = signingKeyOf(credentials, key);
  const topic = record.ownJournal?.topic;
  if (!signing || topic === undefined)
    return { status: givenUp(status, now, "The link has no credentials or progress journal yet. Verify again later.") };
  // A rotation changes the key and the users, so the pod starts again.
  const id = digest([status.request, status.startTime, signing.signer]);
  const readRequest = {
    objects: verifierObjects(input),
    logins: pair.flatMap((side) =>
      [loginOn(input, side)].flatMap((login) => (login ? [{ on: side.name, login }] : [])),
    ),
    verifierReport: { on: record.flow.to, topic, key },
  };

  const entry = sideNamed(pair, record.flow.to).facts?.verifierReports?.get(key);
  const signed = entry && isSignedBy([signing.signer], entry) ? entryValue(entry, verifierReportSchema) : undefined;
  const report = signed?.run === id ? signed : undefined;
  const isNews = report !== undefined && entry?.version !== status.heardVersion;
  const heard = isNews ? { heardTime: timeOf(now.ms), heardVersion: entry?.version } : {};
  const reported = report ? { ...status, ...heard, message: report.message, compared: report.compared } : status;
  if (report?.outcome) return { status: concluded(run, reported, report.outcome), readRequest };

  const users = pair.map((side) => admitVerifier(run, side));
  const isAdmitted = users.every((it) => it.isAdmitted);
  const site = podsSide(input, record);
  const pod = `StatefulSet ${verifierName(input)} at the site of ${site.name}`;
  const awaited = isAdmitted || report ? `a report from ${pod}` : "the verifier's user to work on both sides";
  if (!isNews && silentMs > PATIENCE_MS.pod)
    return {
      status: givenUp(
        status,
        now,
        `It waited ${formatDuration(PATIENCE_MS.pod)} for ${awaited}. ${site.site.unknown ?? ""}`.trim(),
      ),
    };
  const starting = isAdmitted ? startVerifier(input, site, id, () => ordersOf(run, id, signing.secret)) : [];
  if (starting.some(isOversizedSecret))
    return {
      status: givenUp(
        status,
        now,
        "The link has too many topics for one verification. Verify it in parts, with --topic.",
      ),
    };
  return {
    status: report ? reported : { ...status, message: `Waiting for ${awaited}.` },
    readRequest,
    actions: [...users.flatMap(({ actions }) => actions), ...starting],
  };
}

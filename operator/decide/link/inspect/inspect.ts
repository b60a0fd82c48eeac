import type { Inspections } from "../../../../crds/schema/link.ts";
import type { LinkStatus } from "../../../../crds/schema/link-status.ts";
import type { Decision } from "../../model/decision.ts";
import type { PairedLink } from "../model/input.ts";
import { decideTopicReport } from "./topics/decide.ts";
import { decideVerification } from "./verification/decide.ts";
import { verifierName } from "./verification/pod.ts";

/** How long a deleted link waits for its verifier's pod and users to go. */
const CLEANUP_MS = 15_000;

/**
 * A link's decision, with the answers to what a person has asked about it: a report by topic, or a verification. While
 * nobody asks, this only looks for what a verifier has left behind. `directions` has the input of each direction.
 */
export function withInspections(
  input: PairedLink,
  directions: readonly [PairedLink, ...PairedLink[]],
  decision: Decision<LinkStatus>,
): Decision<LinkStatus & Inspections> {
  const report = decideTopicReport(input, directions);
  const verification = decideVerification(input, directions[0]);
  if (!report.status && !verification.status && !verification.readRequest) return decision;
  const { objects = [], logins = [], ...ofVerification } = verification.readRequest ?? {};
  const { readRequest, actions, deletionMessage } = decision;
  return {
    ...decision,
    status: { ...decision.status, topicReport: report.status, verification: verification.status },
    readRequest: {
      ...readRequest,
      ...report.readRequest,
      ...ofVerification,
      objects: [...(readRequest.objects ?? []), ...objects],
      logins: [...(readRequest.logins ?? []), ...logins],
    },
    actions: [...actions, ...(verification.actions ?? [])],
    deletionMessage: verification.status?.needsCleanup ? beforeCleanup(input, deletionMessage) : deletionMessage,
  };
}

/** A deleted link waits for its verifier to go, and then names what may be left. The Remote deletes the users later. */
function beforeCleanup(input: PairedLink, deletionMessage: string | undefined): string | undefined {
  if (deletionMessage === undefined || (input.deletingForMs ?? 0) < CLEANUP_MS) return undefined;
  return `${deletionMessage} Delete the StatefulSet and the Secret ${verifierName(input)}, if a site still has them.`;
}

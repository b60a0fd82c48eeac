import { healsItself } from "../../../brokers/api/backoff.ts";
import { asBrokerError } from "../../../brokers/api/errors.ts";
import { IDENTITY_KEY } from "../../../brokers/api/identity.ts";
import type { Known } from "../../../common/known.ts";
import { capitalized, messageOf } from "../../../common/text.ts";
import type { Cluster } from "../../../crds/schema/cluster.ts";
import type { Observation } from "../../observe/monitor.ts";
import { type Outcome, stalled, waiting } from "../model/conditions.ts";
import type { BrokerFacts } from "../model/side.ts";
import type { SiteFacts } from "../model/site-objects.ts";

export { IDENTITY_KEY };

const TOO_OLD_MS = 30_000;

export function identityOf(facts: BrokerFacts | undefined): string | undefined {
  const identity = facts?.control.get(IDENTITY_KEY)?.value;
  return typeof identity === "string" ? identity : undefined;
}

/** The identity that a Cluster must show. Accepting a replacement lifts the pin until the new one is seen. */
export function pinnedIdentity({ spec, status }: Cluster): string | undefined {
  return status?.identity === spec.acceptReplaced?.trim() ? undefined : status?.identity;
}

export function clusterReplaced(pinned: string): Outcome {
  return stalled(
    "ClusterReplaced",
    `Its endpoints reach another cluster than before, or it has lost its data. Correct spec.endpoints or, to give up what only it held, set its spec.acceptReplaced to "${pinned}". If it is serving, force a move first.`,
  );
}

/** Why an observation may not be acted on. */
export function brokerProblem(
  last: Observation<BrokerFacts> | undefined,
  pinned: string | undefined,
  nowMs: number,
): Outcome | undefined {
  if (!last) return waiting("Connecting", "It has not been reached yet.");
  if (!last.facts) {
    const error = asBrokerError(last.error);
    const needsPerson = !healsItself(error) || error.code === "tlsFailed";
    const cure =
      error.code === "authFailed" || error.code === "forbidden"
        ? " Put an administrator's login in the Secret of spec.adminSecretRef."
        : "";
    return (needsPerson ? stalled : waiting)(capitalized(error.code), error.message + cure);
  }
  if (nowMs - last.atMs > TOO_OLD_MS) return waiting("Unavailable", "It is answering too slowly to be observed.");
  const identity = identityOf(last.facts);
  if (pinned !== undefined && identity !== pinned) return clusterReplaced(pinned);
  return identity && last.facts.hasJournals ? undefined : waiting("Preparing", "Its journals are being set up.");
}

export function siteFacts(name: string, last: Observation<SiteFacts> | undefined, nowMs: number): Known<SiteFacts> {
  if (last?.facts && nowMs - last.atMs <= TOO_OLD_MS) return { value: last.facts };
  if (last?.facts) return { unknown: `The site of ${name} is answering too slowly to be observed.` };
  return {
    unknown: last?.error
      ? `The site of ${name} cannot be read: ${messageOf(last.error).replace(/\.$/, "")}.`
      : unreadSite(name),
  };
}

export function unreadSite(name: string): string {
  return `The site of ${name} has not answered yet.`;
}

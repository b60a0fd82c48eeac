import { capitalized, counted, listed } from "../../../../common/text.ts";
import type { Reason } from "../../../../crds/reasons.ts";
import { LINK_STATES, type LinkState } from "../../../../crds/schema/link-status.ts";
import type { RestoreResult } from "../../../../pod-contract/link-phase.ts";
import { isSealed, sealEpochOf } from "../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { Outcome } from "../../model/conditions.ts";
import { ready, stalled, suspended, waiting } from "../../model/conditions.ts";
import { otherSide } from "../../model/side.ts";
import type { Copying, State } from "../model/copier.ts";
import type { PairedLink } from "../model/input.ts";
import { hasDeferredSettings } from "../topics/deferred-settings.ts";

/** The problems that have a state of their own. Any other is `refused` if it is stalled, and `starting` if not. */
const STATE_OF_REASON: Partial<Record<Reason, LinkState>> = {
  SecretMissing: "credentialUnreadable",
  SecretInvalid: "credentialUnreadable",
  ClusterMissing: "remoteMissing",
  TopicUnavailable: "unavailable",
};

/** Each state is also a reason, which is the state's name capitalized. */
const STATE_NAMED_BY = new Map<string, LinkState>(LINK_STATES.map((state) => [capitalized(state), state]));

function stateOfProblem(problem: Outcome): State {
  const own = STATE_OF_REASON[problem.reason as Reason] ?? STATE_NAMED_BY.get(problem.reason);
  return { state: own ?? (problem.state === "stalled" ? "refused" : "starting"), cause: problem.message, problem };
}

/** Whether a problem is shown as the link's state even while the copier copies its other topics. */
function overridesCopier({ state, reason }: Outcome): boolean {
  return state === "stalled" && (STATE_NAMED_BY.has(reason) || reason === "NewerFormat");
}

/** The link's state: the gravest thing that is known of it. `problems` are what the operator itself has found. */
export function linkState(
  input: PairedLink,
  record: LinkRecord | undefined,
  copying: Copying | undefined,
  problems: Outcome[],
): State {
  const { link, pair } = input;
  if (!input.remote) return { state: "remoteMissing", cause: `Remote ${link.spec.remote} does not exist. Apply it.` };
  const clusterProblem = gravest(pair.flatMap(({ problem }) => problem ?? []));
  if (!record || !copying) {
    const problem = clusterProblem ?? gravest(problems);
    return problem ? stateOfProblem(problem) : { state: "starting", cause: "Journalling the link." };
  }
  const overriding = problems.find(overridesCopier);
  if (overriding) return stateOfProblem(overriding);
  if (isSealed(record)) return { state: "sealed", cause: sealCause(input, record) };
  if (record.phase.name === "restored") return restoredState(record, record.phase);
  // While the pods report, a cluster that the operator merely cannot reach says nothing about the copying.
  if (clusterProblem && (!copying.isHeard || clusterProblem.state === "stalled")) return stateOfProblem(clusterProblem);
  const unreadable = problems.find(({ reason }) => reason === "TopicUnavailable");
  // A link that is running has a lag, and a topic that cannot be read may leave it with none.
  if (unreadable && copying.state.state === "running" && copying.figures.lagRecords === undefined)
    return { state: "unavailable", cause: unreadable.message, problem: gravest(problems) };
  return copying.state;
}

function gravest(problems: Outcome[]): Outcome | undefined {
  return problems.find(({ state }) => state === "stalled") ?? problems[0];
}

const AT_REST: LinkState[] = ["running", "metadataOnly", "restored"];
const HEALS_ITSELF: LinkState[] = [
  "starting",
  "sealed",
  "unknown",
  "throttled",
  "unavailable",
  "disconnected",
  "remoteMissing",
  "credentialUnreadable",
];

/** The link's Ready condition. A link can be `running` and still not ready, because of a problem with one topic. */
export function linkOutcome({ state, cause, problem }: State, problems: Outcome[]): Outcome {
  if (problem && problems.includes(problem)) return problem;
  const reason = capitalized(state);
  if (state === "paused") return suspended(reason, cause);
  if (AT_REST.includes(state)) return gravest(problems) ?? ready(reason, cause);
  if (!HEALS_ITSELF.includes(state)) return stalled(reason, cause);
  return problems.find((it) => it.state === "stalled") ?? waiting(reason, cause);
}

function restoredState(record: LinkRecord, { copied = 0, leftOut = 0, notes = [] }: RestoreResult): State {
  const { flow, suspendedGrants } = record;
  if (suspendedGrants || hasDeferredSettings(record))
    return { state: "starting", cause: `All is copied. Opening the topics on ${flow.to} to writers again.` };
  const topics = listed(flow.topics.map(({ name }) => name));
  return {
    state: "restored",
    cause: `Restored ${counted(copied, "record")} of ${topics} on ${flow.to} from ${flow.from}${leftOut > 0 ? `, and left out ${leftOut} that arrived after restore.until` : ""}. ${[...notes, "This link can be deleted."].join(" ")}`,
  };
}

function sealCause({ pair, goal }: PairedLink, record: LinkRecord): string {
  const stopped = `The move of epoch ${sealEpochOf(record)} stopped copying`;
  if (!goal) return `${stopped}, and its FailoverPlan is gone. Apply the plan again.`;
  const { name, problem } = otherSide(pair, record.serving);
  if (!problem) return `${stopped}.`;
  if (problem.state === "stalled") return `${stopped}. ${problem.message}`;
  return `${stopped}. It starts again by itself when ${name} answers.`;
}

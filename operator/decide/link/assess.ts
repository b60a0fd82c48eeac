import { memoize } from "../../../common/memoize.ts";
import { capitalized } from "../../../common/text.ts";
import type { LinkState, LinkStatus } from "../../../crds/schema/link-status.ts";
import { isRestored } from "../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../pod-contract/link-record.ts";
import type { Finding, Outcome } from "../model/conditions.ts";
import { otherSide } from "../model/side.ts";
import { linkGoal } from "../plan/link-goal.ts";
import { type Advance, advance } from "./advance.ts";
import { copierOf } from "./copiers/choose.ts";
import type { Copying } from "./copiers/copier.ts";
import { type LinkJournal, linkJournal, type PairedLink } from "./input.ts";
import { advanceDrills, shownDrill } from "./lifecycle/drill.ts";
import { withinEntry } from "./lifecycle/entry-size.ts";
import { withUpstream } from "./modes/chained.ts";
import { modeOf } from "./modes/modes.ts";
import { readOnlyVerdict, replicaSide } from "./modes/read-replica.ts";
import { linkRisks } from "./risks/link-risks.ts";
import type { Risk } from "./risks/risk.ts";
import { findingsOf, topicsVerdict } from "./status/conditions.ts";
import { lastKnownRisk } from "./status/lag.ts";
import { linkState, type State } from "./status/state.ts";
import { withUncopied } from "./status/uncopied.ts";
import { leftOutCaveats, withSelection } from "./topics/selection.ts";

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

/** A link as it stands. Its own decision and its plan's both start here, so the two cannot disagree. */
export interface Assessment {
  input: PairedLink;
  /** @deprecated Use `input`. */
  seen: PairedLink;
  journal: LinkJournal;
  advance: Advance;
  copying: Copying | undefined;
  status: LinkStatus;
  outcome: Outcome;
  findings: Finding[];
  risks: Risk[];
}

export const assessLink = memoize((given: PairedLink): Assessment => {
  const asWritten = { ...given, goal: given.goal ?? (given.plan && linkGoal(given.pair, given.plan)) };
  const journal = linkJournal(asWritten.pair, asWritten.link, asWritten.goal?.lostSide);
  const { record } = journal;
  const input = withSelection(asWritten, record);
  const advanced = withinEntry(advance(input, journal), record);
  const problems = [...(journal.problem?.state === "stalled" ? [journal.problem] : []), ...advanced.problems];
  const copying = record && copyingOf(input, record, problems);
  const state = linkState(input, record, copying, problems);
  const risks =
    record && modeOf(input.link).canFailOver ? [...(copying?.risks ?? []), ...linkRisks(input, record)] : [];
  const common = {
    input,
    seen: input,
    journal,
    advance: advanced,
    copying,
    risks,
    outcome: outcomeOf(state, problems),
  };
  const clusters = input.pair.map(({ name }) => name);
  if (!record || !copying) {
    const { direction, lastMeasured } = input.link.status ?? {};
    const status = { mode: input.link.spec.mode, direction, clusters, ...state, lastMeasured };
    return { ...common, status: { ...status, dataAtRisk: lastKnownRisk(lastMeasured, "its source") }, findings: [] };
  }

  const status: LinkStatus = {
    mode: input.link.spec.mode,
    direction: `${record.serving} -> ${otherSide(input.pair, record.serving).name}`,
    clusters,
    ...state,
    topics: record.flow.topics.length,
    ...copying.figures,
    drills: record.drills?.map(shownDrill),
    rebuilds: record.rebuilds,
  };
  const replica = replicaSide(input, record);
  const lasting = !isRestored(record) && {
    TopicsInSync: topicsVerdict(input, record, problems),
    ...(replica && { ReadOnly: readOnlyVerdict(input, record, replica) }),
  };
  const moving = input.goal?.isMoveOpen === true;
  const drills = advanceDrills(record.drills, { paused: input.link.spec.paused, status, moving, nowMs: input.now.ms });
  const next = advanced.next && { ...advanced.next, drills };
  return {
    ...common,
    advance: { ...advanced, next },
    status,
    findings: findingsOf({ ...copying.verdicts, ...lasting }),
  };
});

function copyingOf(input: PairedLink, record: LinkRecord, problems: Outcome[]): Copying {
  const reported = withUncopied(input, record, problems, copierOf(input).report(input, record, problems));
  return withUpstream(input, record, { ...reported, caveats: [...reported.caveats, ...leftOutCaveats(input, record)] });
}

function outcomeOf({ state, cause: message }: State, problems: Outcome[]): Outcome {
  const reason = capitalized(state);
  const problem = problems.find((it) => it.message === message);
  if (problem) return problem;
  if (state === "paused") return { state: "suspended", reason, message };
  if (!AT_REST.includes(state) && !HEALS_ITSELF.includes(state)) return { state: "stalled", reason, message };
  const lasting = problems.find((it) => it.state === "stalled");
  return (
    lasting ??
    (AT_REST.includes(state)
      ? (problems[0] ?? { state: "ready", reason, message })
      : { state: "waiting", reason, message })
  );
}

import { memoize } from "../../../common/memoize.ts";
import { capitalized } from "../../../common/text.ts";
import type { LinkState, LinkStatus } from "../../../crds/schema/link-status.ts";
import type { LinkRecord } from "../../../pod-contract/link-record.ts";
import type { Finding, Outcome } from "../model/conditions.ts";
import { otherSide } from "../model/side.ts";
import { planJournal } from "../plan/record.ts";
import { type Advance, advance } from "./advance.ts";
import { copierOf } from "./copiers/choose.ts";
import type { Copying } from "./copiers/copier.ts";
import { linkGoal } from "./goal-bridge.ts";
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
  const asWritten = { ...given, goal: given.plan && linkGoal(given.pair, given.plan) };
  const journal = linkJournal(asWritten.pair, asWritten.link, asWritten.plan);
  const { record } = journal;
  const seen = withSelection(asWritten, record);
  const advanced = withinEntry(advance(seen, journal), record);
  const problems = [...(journal.problem?.state === "stalled" ? [journal.problem] : []), ...advanced.problems];
  const copying = record && copyingOf(seen, record, problems);
  const state = linkState(seen, record, copying, problems);
  const risks = record && modeOf(seen.link).canFailOver ? [...(copying?.risks ?? []), ...linkRisks(seen, record)] : [];
  const common = { seen, journal, advance: advanced, copying, risks, outcome: outcomeOf(state, problems) };
  const clusters = seen.pair.map(({ name }) => name);
  if (!record || !copying) {
    const { direction, lastMeasured } = seen.link.status ?? {};
    const status = { mode: seen.link.spec.mode, direction, clusters, ...state, lastMeasured };
    return { ...common, status: { ...status, dataAtRisk: lastKnownRisk(lastMeasured, "its source") }, findings: [] };
  }

  const status: LinkStatus = {
    mode: seen.link.spec.mode,
    direction: `${record.serving} -> ${otherSide(seen.pair, record.serving).name}`,
    clusters,
    ...state,
    topics: record.flow.topics.length,
    ...copying.figures,
    drills: record.drills?.map(shownDrill),
    rebuilds: record.rebuilds,
  };
  const replica = replicaSide(seen, record);
  const lasting = !record.restore?.done && {
    TopicsInSync: topicsVerdict(seen, record, problems),
    ...(replica && { ReadOnly: readOnlyVerdict(seen, record, replica) }),
  };
  const moving = Boolean(seen.plan && planJournal(seen.pair, seen.plan).record?.move);
  const drills = advanceDrills(record.drills, { paused: seen.link.spec.paused, status, moving, nowMs: seen.now.ms });
  const next = advanced.next && { ...advanced.next, drills };
  return {
    ...common,
    advance: { ...advanced, next },
    status,
    findings: findingsOf({ ...copying.verdicts, ...lasting }),
  };
});

function copyingOf(seen: PairedLink, record: LinkRecord, problems: Outcome[]): Copying {
  const reported = withUncopied(seen, record, problems, copierOf(seen).report(seen, record, problems));
  return withUpstream(seen, record, { ...reported, caveats: [...reported.caveats, ...leftOutCaveats(seen, record)] });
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

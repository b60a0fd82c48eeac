import { memoize } from "../../../common/memoize.ts";
import type { LinkStatus } from "../../../crds/schema/link-status.ts";
import { encodeDirection } from "../../../crds/schema/link-status.ts";
import { isRestored } from "../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../pod-contract/link-record.ts";
import type { DecidedCondition, Outcome } from "../model/conditions.ts";
import { otherSide } from "../model/side.ts";
import { advance } from "./advance.ts";
import { copierOf } from "./copiers/choose.ts";
import type { Copying, State } from "./model/copier.ts";
import { type LinkJournal, linkJournal, type PairedLink } from "./model/input.ts";
import type { Risk } from "./model/risk.ts";
import { modeOf } from "./modes/modes.ts";
import type { Advance } from "./phases/work.ts";
import { readOnlyCondition, replicaSide } from "./rights/read-replica.ts";
import { linkRisks } from "./risks/link-risks.ts";
import { withUpstream } from "./status/chained.ts";
import { topicsCondition } from "./status/conditions.ts";
import { advanceDrills, shownDrill } from "./status/drills.ts";
import { formatFigures } from "./status/figures.ts";
import { lastKnownRisk } from "./status/lag.ts";
import { linkOutcome, linkState } from "./status/state.ts";
import { withUncopied } from "./status/uncopied.ts";
import { leftOutCaveats, unmatchedPatterns, withSelection } from "./topics/selection.ts";

/** A link as it stands. The link's own decision and its plan's both start here, so the two cannot disagree. */
export interface Assessment {
  /** The link's input, with a spec that selects the topics which the link must take now. */
  input: PairedLink;
  journal: LinkJournal;
  advance: Advance;
  /** Undefined while the link has no record. */
  copying: Copying | undefined;
  status: LinkStatus;
  outcome: Outcome;
  conditions: DecidedCondition[];
  risks: Risk[];
}

/** The status describes the journalled record, and never the next one, which may not be written. */
export const assessLink = memoize((asWritten: PairedLink): Assessment => {
  const journal = linkJournal(asWritten.pair, asWritten.link, asWritten.goal?.lostSide);
  const { record } = journal;
  const input = withSelection(asWritten, record);
  const advanced = advance(input, journal);
  const problems = journal.problem?.state === "stalled" ? [journal.problem, ...advanced.problems] : advanced.problems;
  const copying = record && copyingOf(input, record, problems);
  const state = linkState(input, record, copying, problems);
  const common = { input, journal, copying, outcome: linkOutcome(state, problems) };
  if (!record || !copying)
    return { ...common, advance: advanced, status: statusWithoutRecord(input, state), conditions: [], risks: [] };

  const { link, goal, now } = input;
  const drills = advanceDrills(record.drills, {
    paused: link.spec.paused,
    figures: copying.figures,
    state: state.state,
    moving: goal?.isMoveOpen === true,
    nowMs: now.ms,
  });
  return {
    ...common,
    advance: { ...advanced, next: advanced.next && { ...advanced.next, drills } },
    status: statusOf(input, record, state, copying),
    conditions: [...copying.conditions, ...ownConditions(input, record, problems)],
    risks: modeOf(link).canFailOver ? [...(copying.risks ?? []), ...linkRisks(input, record)] : [],
  };
});

function copyingOf(input: PairedLink, record: LinkRecord, problems: Outcome[]): Copying {
  const reported = withUncopied(input, record, problems, copierOf(input));
  return withUpstream(input, record, { ...reported, caveats: [...reported.caveats, ...leftOutCaveats(input, record)] });
}

/** The conditions that do not depend on the copier. A finished restore has none. */
function ownConditions(input: PairedLink, record: LinkRecord, problems: Outcome[]): DecidedCondition[] {
  if (isRestored(record)) return [];
  const replica = replicaSide(input, record);
  return [topicsCondition(input, record, problems), ...(replica ? [readOnlyCondition(input, record, replica)] : [])];
}

function statusOf(input: PairedLink, record: LinkRecord, state: State, { figures }: Copying): LinkStatus {
  const { link, pair } = input;
  return {
    mode: link.spec.mode,
    direction: encodeDirection({ from: record.serving, to: otherSide(pair, record.serving).name }),
    clusters: pair.map(({ name }) => name),
    state: state.state,
    cause: state.cause,
    topics: record.flow.topics.length,
    unmatchedTopics: unmatchedPatterns(input, record),
    ...formatFigures(figures),
    drills: record.drills?.map(shownDrill),
    rebuilds: record.rebuilds,
  };
}

/** The link may have a record that cannot be read now, so what its last status knew is kept. */
function statusWithoutRecord({ link, pair }: PairedLink, { state, cause }: State): LinkStatus {
  const { direction, lastMeasured } = link.status ?? {};
  const clusters = pair.map(({ name }) => name);
  const dataAtRisk = lastKnownRisk(lastMeasured, "its source");
  return { mode: link.spec.mode, direction, clusters, state, cause, lastMeasured, dataAtRisk };
}

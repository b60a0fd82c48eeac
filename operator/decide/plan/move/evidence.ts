import { isDefined, sum } from "../../../../common/collections.ts";
import { counted } from "../../../../common/text.ts";
import type { Move, PastMove, StepName } from "../../../../crds/schema/plan.ts";
import type { Assessment } from "../../link/assess.ts";
import { copierOf } from "../../link/copiers/choose.ts";
import { modeOf } from "../../link/modes/modes.ts";
import { timeOf } from "../../model/conditions.ts";
import { hasReached } from "../record.ts";
import type { PlanView } from "../view.ts";

type Counts = NonNullable<PastMove["records"]>;

/** Undefined unless every link has been counted. Brokers that copy by themselves count nothing, but a drain leaves nothing. */
export function recordCounts({ links, absent }: PlanView, kind: Move["kind"]): Counts | undefined {
  const leavesNothing = ({ seen }: Assessment): boolean =>
    kind === "planned" && modeOf(seen.link).copies && !copierOf(seen).keepsCheckpoints;
  const all = links.filter((link) => !leavesNothing(link)).map(({ status }) => status.records);
  if (absent.length > 0 || !all.every(isDefined)) return undefined;
  return {
    stranded: sum(all.map(({ stranded }) => stranded)),
    recovered: sum(all.map(({ recovered }) => recovered)),
    diverted: sum(all.map(({ diverted = 0 }) => diverted)) || undefined,
    lost: sum(all.map(({ dropped, skipped }) => dropped + skipped)),
    replacedTopics: sum(all.map(({ replacedTopics }) => replacedTopics)) || undefined,
  };
}

/** Drain begins as soon as the fence is seen to hold. A forced move's writes had stopped before it was asked for. */
export function writePause({ steps }: Move, untilMs: number): string | undefined {
  const began = (step: StepName): string | undefined => steps.find(({ name }) => name === step)?.time;
  const since = began("Drain") ?? (began("Seal") && steps[0]?.time);
  return since && `${((untilMs - Date.parse(since)) / 1000).toFixed(1)}s`;
}

/** What is kept of a move. One that is undone paused writes until now. */
export function pastMove(view: PlanView, { countsBefore, ...move }: Move, outcome: PastMove["outcome"]): PastMove {
  // What it left on the old side is not all counted until it owes nothing.
  const now = outcome !== "completed" && hasReached(move, "Promote") ? undefined : recordCounts(view, move.kind);
  const since = (count: keyof Counts): number => Math.max(0, (now?.[count] ?? 0) - (countsBefore?.[count] ?? 0));
  const replacedTopics = since("replacedTopics") || undefined;
  const lost = replacedTopics ? undefined : since("lost");
  const diverted = since("diverted") || undefined;
  const isCounted = now && countsBefore && outcome === "completed" && !replacedTopics;
  return {
    ...move,
    dataAtRisk: move.dataAtRisk && isCounted ? counted(since("stranded"), "stranded record") : move.dataAtRisk,
    writePause: move.writePause ?? writePause(move, view.now.ms),
    records: now &&
      countsBefore && { stranded: since("stranded"), recovered: since("recovered"), diverted, lost, replacedTopics },
    outcome,
    endTime: timeOf(view.now.ms),
  };
}

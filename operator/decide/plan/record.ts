import { z } from "zod";
import { grantSchema } from "../../../brokers/api/broker.ts";
import { memoizePair } from "../../../common/memoize.ts";
import { withStoredKeys } from "../../../common/stored-keys.ts";
import {
  type Move,
  moveSchema,
  type Plan,
  pastMoveSchema,
  STEP_NAMES,
  type StepName,
  workloadRefSchema,
} from "../../../crds/schema/plan.ts";
import { keyOf } from "../../../kube/paths.ts";
import { type Journalled, readJournals } from "../model/journals.ts";
import { otherSide, type Pair } from "../model/side.ts";

const byCluster = <T>(schema: z.ZodType<T>): z.ZodType<{ cluster: string; items: T[] }[]> =>
  z.array(z.object({ cluster: z.string(), items: z.array(schema) }));
const names = z.array(z.string()).readonly();
const selectionSchema = z.object({ topics: names, exclude: names.optional(), kept: names.optional() });
const scalesSchema = z.record(z.string(), z.int());

/** A plan's entry in the control journal. */
export const planRecordSchema = withStoredKeys(
  z.object({
    /** The highest epoch taken up, whatever became of it, and the side that it asked for. */
    epoch: z.int(),
    requested: z.string(),
    /** Changes when Promote is attempted, before any right is given. */
    serving: z.string(),
    /** The epoch of the last Promote, or 0. */
    promoted: z.int(),
    move: moveSchema.optional(),
    /** The links that have joined, and their topics. During a move these only grow, whatever the specs say. */
    links: z.array(z.string()),
    topics: z.array(z.string()),
    /** For the patterns in `topics` from which a link leaves something out, what it takes. */
    selections: z.array(selectionSchema).optional(),
    /** Rights that are withheld: saved before they are taken, and forgotten once they are given back. */
    suspendedGrants: byCluster(grantSchema),
    /** The application's rights on the serving side, kept so that a forced move needs nothing from it. */
    mirroredGrants: z.array(grantSchema),
    /** Rights to read that a person took on the serving side, and that the standby's fence had spared for draining. */
    revoked: byCluster(grantSchema).optional(),
    /** Rights on left-out topics, given in place of a prefix that the fence took, and taken when that is given back. */
    substitutes: byCluster(grantSchema).optional(),
    /** The clients that the plan created, whose passwords are therefore its to set. */
    created: byCluster(z.string()),
    /** The consumers' last known scales on the serving side, by `Kind/name`. */
    scales: scalesSchema,
    /** Scales still to be set on the serving side. */
    scaleUp: scalesSchema,
    /** The producers that a fence by workloads stops: saved first, and forgotten once they are seen running again. */
    stopped: byCluster(workloadRefSchema.extend({ replicas: z.int() })),
    /** The clusters whose producers are still to be restarted. */
    restart: z.array(z.string()),
    /** Set while the standby is not held. */
    released: z.literal(true).optional(),
    history: z.array(pastMoveSchema),
  }),
  { suspendedGrants: "withheld", mirroredGrants: "carried" },
);
export type PlanRecord = z.infer<typeof planRecordSchema>;

export function firstRecord({ spec }: Plan): PlanRecord {
  const empty = {
    links: [],
    topics: [],
    suspendedGrants: [],
    mirroredGrants: [],
    created: [],
    scales: {},
    scaleUp: {},
    stopped: [],
    restart: [],
    history: [],
  };
  return { epoch: spec.epoch, requested: spec.active, serving: spec.active, promoted: 0, ...empty };
}

type ByCluster<T> = { cluster: string; items: T[] }[];

export function itemsOn<T>(lists: ByCluster<T>, cluster: string): T[] {
  return lists.find((list) => list.cluster === cluster)?.items ?? [];
}

export function withItemsOn<T>(lists: ByCluster<T>, cluster: string, items: T[]): ByCluster<T> {
  return [...lists.filter((list) => list.cluster !== cluster), { cluster, items }]
    .filter((list) => list.items.length > 0)
    .sort((left, right) => (left.cluster < right.cluster ? -1 : 1));
}

export function stepOf(move: Move): StepName {
  return move.steps.at(-1)?.name ?? "Check";
}

export function hasReached(move: Move | undefined, step: StepName): boolean {
  return move !== undefined && STEP_NAMES.indexOf(stepOf(move)) >= STEP_NAMES.indexOf(step);
}

/** Whether the application must be kept off this cluster: the standby until released, and the old side from Fence on. */
export function isFenced({ serving, move, released }: PlanRecord, cluster: string): boolean {
  return (cluster !== serving && !released) || (cluster === move?.from && hasReached(move, "Fence"));
}

/** The scales to set on the serving side if the move ends here. Before Promote, that undoes its fence. */
export function scalesOwed({ move, scales, scaleUp }: PlanRecord): PlanRecord["scaleUp"] {
  return hasReached(move, "Fence") && !hasReached(move, "Promote") ? { ...scales, ...scaleUp } : scaleUp;
}

/** A forced move does not stop the producers, so they may write to the old side until they have been restarted. */
export function producersHaveMoved({ move, restart }: PlanRecord): boolean {
  return move?.kind === "planned" || restart.length === 0;
}

/** Whether the manifest is older than the journal, or tells another story of the same epoch. */
export function isStale({ spec }: Plan, record: PlanRecord): boolean {
  return spec.epoch < record.epoch || (spec.epoch === record.epoch && spec.active !== record.requested);
}

/** A dry run's epoch is only previewed. */
export function asksForNewEpoch({ spec }: Plan, epoch: number): boolean {
  return spec.epoch > epoch && !spec.dryRun;
}

/** Whether the manifest keeps the serving side and gives up the other, whose unreadable journal may tell of a move. */
export function forcesStay(pair: Pair, { spec }: Plan, { serving }: PlanRecord): boolean {
  const other = otherSide(pair, serving);
  return spec.active === serving && spec.presumeLost === other.name && !other.facts;
}

/** The edit that ends a stale manifest and moves nothing. The API server refuses another side at the same epoch. */
export function catchUpEdit(
  { spec }: Plan,
  { epoch, requested, serving }: Pick<PlanRecord, "epoch" | "requested" | "serving">,
): string {
  return spec.epoch < epoch
    ? `Write active: ${requested}, epoch: ${epoch}.`
    : `Write active: ${serving}, epoch: ${epoch + 1}.`;
}

/** A stale manifest's `presumeLost` was about another day. */
export function lostSide(plan: Plan, record: PlanRecord | undefined): string | undefined {
  return record && !isStale(plan, record) ? plan.spec.presumeLost : undefined;
}

export const planJournal = memoizePair((pair: Pair, plan: Plan): Journalled<PlanRecord> => {
  const overruled = (epoch: number): boolean => plan.spec.epoch > epoch && plan.spec.presumeLost !== undefined;
  const contradict = (left: PlanRecord, right: PlanRecord): boolean =>
    left.requested !== right.requested && !overruled(left.epoch);
  const clusters = ({ serving, move }: PlanRecord): string[] => (move ? [move.from, move.to] : [serving]);
  return readJournals(pair, `plan/${keyOf(plan)}`, { schema: planRecordSchema, contradict, clusters }, (best) =>
    lostSide(plan, best),
  );
});

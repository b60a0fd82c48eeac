import type { PlanStatus, StepName } from "../../../../crds/schema/plan.ts";
import { FIELD_MANAGER } from "../../../../kube/client.ts";
import { type Finding, timeOf } from "../../model/conditions.ts";
import type { Side } from "../../model/side.ts";
import type { ManagedFields, SiteObject } from "../../model/site-objects.ts";
import { aliasAt } from "../alias/alias.ts";
import { describeWorkload, type PlanView, servingSide, workloadsAt } from "../view.ts";
import { heldWorkloads } from "../workloads/autoscalers.ts";
import { scaledObjectsOf } from "../workloads/scaled-objects.ts";

type Conflict = NonNullable<PlanStatus["conflicts"]>[number];

/** What is put right at once must stay in view until the tool's next sync. Flux's usual interval is 10 minutes. */
const SHOWN_FOR_MS = 15 * 60_000;
const MAX_LISTED = 10;
const HPA_MANAGER = "kube-controller-manager";
const ALIAS_FIELDS = [
  ["data", "cluster"],
  ["data", "endpoints"],
  ["spec", "type"],
  ["spec", "externalName"],
] as const;
const SCALE_CURE =
  "If it applies manifests, take replicas out of them. In Argo CD, ignoreDifferences also needs RespectIgnoreDifferences=true.";

/** Whoever gave a field its value, unless that is Understudy's value too. */
function otherManager(object: SiteObject, owns: (entry: ManagedFields) => boolean): ManagedFields | undefined {
  const owners = object.metadata.managedFields?.filter(owns) ?? [];
  if (owners.some(({ manager }) => manager === FIELD_MANAGER)) return undefined;
  return owners.toSorted((left, right) => (right.time ?? "").localeCompare(left.time ?? ""))[0];
}

function ownsField({ fieldsV1 }: ManagedFields, [parent, field]: readonly [string, string]): boolean {
  return fieldsV1?.[`f:${parent}`]?.[`f:${field}`] !== undefined;
}

function ownsScale(entry: ManagedFields): boolean {
  return entry.subresource === "scale" || ownsField(entry, ["spec", "replicas"]);
}

/** Whether nobody else has set its scale since. */
export function isScaledByUnderstudy({ metadata }: SiteObject): boolean {
  const owners = metadata.managedFields?.filter(ownsScale) ?? [];
  return owners.length > 0 && owners.every(({ manager }) => manager === FIELD_MANAGER);
}

/** During a move, a scale from before `step` is one that the move has yet to change, and not one that was undone. */
function scaleManager(
  { record: { move } }: PlanView,
  object: SiteObject,
  step: StepName | undefined,
): string | undefined {
  const entry = otherManager(object, ownsScale);
  // An HPA neither starts a workload nor stops one.
  if (!entry || entry.manager === HPA_MANAGER) return undefined;
  if (!move || !step) return entry.manager;
  const since = move.steps.find(({ name }) => name === step)?.time;
  return Date.parse(entry.time ?? "") > Date.parse(since ?? "") ? entry.manager : undefined;
}

function startedWhileHeld(view: PlanView, side: Side): string[] {
  const { move } = view.record;
  const producers = view.plan.spec.producers ?? [];
  return workloadsAt(heldWorkloads(view, side), side).flatMap(({ workload, object }) => {
    const step = side.name === move?.from || producers.includes(workload) ? "Fence" : undefined;
    const manager = object?.spec?.replicas ? scaleManager(view, object, step) : undefined;
    const what = `${describeWorkload(workload)} at the site of ${side.name}`;
    return manager ? [`${manager} scaled up ${what}, where it is held at zero. ${SCALE_CURE}`] : [];
  });
}

/** KEDA may rightly take an idle consumer to zero. */
function stoppedWhileServing(view: PlanView): string[] {
  const side = servingSide(view);
  if (view.record.promoted === 0 && view.record.history.length === 0) return [];
  return workloadsAt(view.plan.spec.consumers, side).flatMap(({ workload, object }) => {
    if (object?.spec?.replicas !== 0 || scaledObjectsOf(workload, side).length > 0) return [];
    const manager = scaleManager(view, object, "Promote");
    const what = `${describeWorkload(workload)} to 0 at the site of ${side.name}, which serves`;
    return manager ? [`${manager} scaled ${what}. Scale it up again. ${SCALE_CURE}`] : [];
  });
}

function aliasChanged(view: PlanView, side: Side): string[] {
  return aliasAt(view, side).differing.flatMap(({ manifest: { kind, metadata }, object }) => {
    const manager = ALIAS_FIELDS.map((field) => otherManager(object, (it) => ownsField(it, field))).find(
      Boolean,
    )?.manager;
    const cure = "Take it out of the manifests that it applies, without pruning it.";
    return manager
      ? [`${manager} overwrote the alias, ${kind} ${metadata.name} at the site of ${side.name}. ${cure}`]
      : [];
  });
}

/** Who else has been setting what the plan sets. */
export function conflictsOf(view: PlanView): Conflict[] {
  const { plan, pair, now } = view;
  const corrected = pair.flatMap((side) => [...startedWhileHeld(view, side), ...aliasChanged(view, side)]);
  const lingering = (plan.status?.conflicts ?? []).filter(
    ({ message, time }) => time && now.ms - Date.parse(time) < SHOWN_FOR_MS && !corrected.includes(message),
  );
  return [
    ...stoppedWhileServing(view).map((message) => ({ message })),
    ...corrected.map((message) => ({ message, time: timeOf(now.ms) })),
    ...lingering,
  ].slice(0, MAX_LISTED);
}

export function conflictFinding({ pair }: PlanView, [first, ...more]: Conflict[]): Finding {
  const type = "Uncontested";
  if (first) {
    const message = first.message + (more.length > 0 ? " See status.conflicts for more." : "");
    return { type, holds: false, reason: "FieldConflict", message };
  }
  const unread = pair.find(({ site }) => !site.value)?.site.unknown;
  return unread
    ? { type, holds: undefined, reason: "SiteUnreachable", message: unread }
    : { type, holds: true, reason: "NoConflict", message: "Nothing else is undoing a scale or the alias." };
}

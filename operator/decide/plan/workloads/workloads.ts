import type { Plan, Workload } from "../../../../crds/schema/plan.ts";
import type { Side } from "../../model/side.ts";
import { objectKey, type SiteObject } from "../../model/site-objects.ts";

/** A workload that a plan lists, with what was found of it at one site. */
export interface SiteWorkload<T extends Workload = Workload> {
  workload: T;
  /** Null if the workload does not exist at the site, and undefined if that is not known. */
  object: SiteObject | null | undefined;
}

export function listedWorkloads({ spec }: Plan): Workload[] {
  return [...(spec.consumers ?? []), ...(spec.producers ?? [])];
}

/** Those of the workloads that belong at a side's site. A workload that names no cluster belongs at both. */
export function workloadsAt<T extends Workload>(workloads: T[] | undefined, { name, site }: Side): SiteWorkload<T>[] {
  return (workloads ?? [])
    .filter(({ cluster }) => cluster === undefined || cluster === name)
    .map((workload) => ({ workload, object: site.value?.objects.get(objectKey(workload)) }));
}

export function describeWorkload({ kind, name }: Workload): string {
  return `${kind} ${name}`;
}

/** Why one of these workloads cannot be read or scaled at a site that answers. */
export function unusableAt(workloads: Workload[], side: Side): string | undefined {
  for (const { workload } of workloadsAt(workloads, side)) {
    const why = side.site.value?.unusable?.get(objectKey(workload));
    if (why) return `${describeWorkload(workload)} cannot be used at the site of ${side.name}. ${why}`;
  }
  return undefined;
}

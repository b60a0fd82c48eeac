import { memoize, memoizeByText, memoizePair } from "../../../../common/memoize.ts";
import type { Plan } from "../../../../crds/schema/plan.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { type Outcome, stalled } from "../../model/conditions.ts";
import type { Action, Manifest, ObjectRef } from "../../model/decision.ts";
import type { Side } from "../../model/side.ts";
import { isOwnedBy, isUpToDate, objectKey, owned, refOf, type SiteObject } from "../../model/site-objects.ts";
import type { PlanView } from "../view.ts";
import { adoptionObjection, adoptionPatch } from "./adoption.ts";
import { hasServices, hostOf } from "./reach.ts";

export const ownerOf = (plan: Plan): string => `FailoverPlan/${keyOf(plan)}`;

/** The objects to read at each site for a plan's alias. */
export function aliasObjects({ spec }: Plan, clusters: string[]): ObjectRef[] {
  const names = spec.alias ? [spec.alias.name, ...clusters.map((cluster) => `${spec.alias?.name}-${cluster}`)] : [];
  return names.flatMap((name) => (["ConfigMap", "Service"] as const).map((kind) => ({ kind, name })));
}

interface AliasTarget {
  owner: string;
  name: string;
  cluster: string;
  endpoints: string;
  /** The driver's own keys for the ConfigMap. */
  more: Record<string, string> | undefined;
  /** The cluster's host name. Absent where no Service can point at the cluster. */
  host: string | undefined;
}

/** The manifests are cached, since they are the same from one decision to the next and each is costly to hash. */
const manifestsOf = memoizeByText((json) =>
  (JSON.parse(json) as AliasTarget[]).flatMap(({ owner, name, cluster, endpoints, more, host }) => [
    owned(owner, { kind: "ConfigMap", metadata: { name }, data: { cluster, endpoints, ...more } }),
    ...(host
      ? [owned(owner, { kind: "Service", metadata: { name }, spec: { type: "ExternalName", externalName: host } })]
      : []),
  ]),
);

/**
 * The alias is how clients find the serving side: a ConfigMap and an ExternalName Service at each site, which a move
 * switches. `<alias>` names the serving cluster, and `<alias>-<cluster>` always names that one cluster.
 */
const aliasManifests = memoize((view: PlanView): Manifest[] => {
  const { plan, pair, record } = view;
  const alias = plan.spec.alias?.name;
  const withServices = hasServices(view);
  const targets = pair.flatMap((side): AliasTarget[] => {
    const endpoints = side.broker?.addresses.endpoints.map(({ text }) => text).join(",");
    if (!alias || !endpoints) return [];
    const names = [`${alias}-${side.name}`, ...(side.name === record.serving ? [alias] : [])];
    const host = withServices ? hostOf(side) : undefined;
    const more = side.broker?.addresses.aliasData;
    return names.map((name) => ({ owner: ownerOf(plan), name, cluster: side.name, endpoints, more, host }));
  });
  return manifestsOf(JSON.stringify(targets));
});

/** How the alias stands at one site. */
export interface AliasState {
  /** Whether every one of the alias's objects has been looked for. */
  known: boolean;
  /** What would bring the alias up to date. */
  actions: Action[];
  /** Takes over an existing Service as the alias. This joins `actions` only once nothing else is left to do. */
  adoption?: Action;
  /** The objects that the plan made and that no longer match their manifests. */
  differing: { manifest: Manifest; object: SiteObject }[];
  /** Why an object that someone else made is left as it is. */
  objection: Outcome | undefined;
}

export const aliasAt = memoizePair((view: PlanView, side: Side): AliasState => {
  const { name: on, site } = side;
  const { alias } = view.plan.spec;
  const state: AliasState = { known: true, actions: [], differing: [], objection: undefined };
  for (const manifest of aliasManifests(view)) {
    const { kind, name } = refOf(manifest);
    const object = site.value?.objects.get(objectKey({ kind, name }));
    const adoptable = kind === "Service" && name === alias?.name;
    if (object === undefined) state.known = false;
    else if (!object || isOwnedBy(ownerOf(view.plan), object)) {
      if (isUpToDate(object, manifest)) continue;
      state.actions.push({ do: "apply", on, manifest });
      if (object) state.differing.push({ manifest, object });
    } else if (adoptable && alias.adopt) {
      const objection = adoptionObjection(view, side, object);
      state.objection ??= objection;
      if (!objection) state.adoption = { do: "adopt", on, patch: adoptionPatch(object, manifest) };
    } else {
      const cure = `Choose another alias name, ${adoptable ? "set alias.adopt, " : ""}or delete it.`;
      state.objection ??= stalled("AliasTaken", `${kind} ${name} at the site of ${on} is not this plan's. ${cure}`);
    }
  }
  // Each side has a name of its own before the clients' name is taken over.
  if (state.adoption && state.known && state.actions.length === 0 && !state.objection)
    state.actions.push(state.adoption);
  return state;
});

export function isAliasCurrent(view: PlanView, side: Side): boolean {
  const { known, actions } = aliasAt(view, side);
  return known && actions.length === 0;
}

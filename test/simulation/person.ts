import { getOrCreate } from "../../common/collections.ts";
import type { Resource } from "../../crds/schema/common.ts";
import type { LinkSpec } from "../../crds/schema/link.ts";
import type { PlanSpec } from "../../crds/schema/plan.ts";
import { TAKEOVER_ANNOTATION } from "../../crds/schema/remote.ts";
import { merged } from "../memory-kube/writes.ts";
import type { App } from "./world/apps.ts";
import type { Install } from "./world/install.ts";
import { apply } from "./world/manifests.ts";
import type { Region } from "./world/region.ts";
import type { World } from "./world/world.ts";

/** The FailoverPlan's CEL rules. */
function admits(before: PlanSpec, spec: PlanSpec): boolean {
  const raised = spec.epoch > before.epoch;
  return (raised || (spec.epoch === before.epoch && spec.active === before.active)) && spec.presumeLost !== spec.active;
}

/** Edits resources, knowing only what their statuses say. */
export class Person {
  /** The install that they work with. */
  at: Install;
  readonly #world: World;
  readonly #manifests = new Map<App, PlanSpec[]>();

  constructor(world: World, at: Install) {
    this.#world = world;
    this.at = at;
  }

  /** Every manifest that Git could bring back. */
  manifestsOf(app: App): PlanSpec[] {
    return getOrCreate(this.#manifests, app, () => [this.at.plan(app).spec]);
  }

  /** The API server may refuse it. Any other install may or may not get it too. */
  editPlan(app: App, change: Partial<PlanSpec>, installs = this.#reached()): void {
    const spec = { ...this.at.plan(app).spec, ...change };
    if (!admits(this.at.plan(app).spec, spec)) return;
    this.manifestsOf(app).push(spec);
    for (const install of installs.filter((it) => admits(it.plan(app).spec, spec))) {
      this.#world.tell({ is: "asked", install, app, spec });
      apply(install.home.store, "failoverplans", app.name, spec);
    }
  }

  ask(app: App, active: string, presumeLost?: string, installs?: Install[]): void {
    const { spec, status } = this.at.plan(app);
    this.editPlan(app, { active, epoch: Math.max(spec.epoch, status?.epoch ?? 0) + 1, presumeLost }, installs);
  }

  /** Deleting the plan without its finalizer, and applying it again, gets any manifest past the API server. */
  reapplyPlan(app: App, spec: PlanSpec): void {
    const { store } = this.at.home;
    const plan = this.at.plan(app);
    store.put("failoverplans", app.name, merged(plan, { metadata: { finalizers: null } }));
    store.delete("failoverplans", app.name);
    apply(store, "failoverplans", app.name, spec);
  }

  editLink(name: string, change: Partial<LinkSpec>): void {
    for (const install of this.#reached())
      apply(install.home.store, "replicationlinks", name, { ...install.link(name).spec, ...change });
  }

  annotate(plural: string, resource: Resource, name: string, value: string): void {
    const patch = { metadata: { annotations: { [name]: value } } };
    this.at.home.store.put(plural, resource.metadata.name, merged(resource as Resource<object, object>, patch));
  }

  /** What `kubectl understudy takeover` writes. */
  takeOver(install: Install): void {
    this.at = install;
    const term = (install.remote.status?.owner?.term ?? 0) + 1;
    this.annotate("remotes", install.remote, TAKEOVER_ANNOTATION, `${install.name}/${term}`);
  }

  acceptReplaced(region: Region, acceptReplaced: string): void {
    apply(this.at.home.store, "clusters", region.name, { ...this.at.cluster(region).spec, acceptReplaced });
  }

  #reached(): Install[] {
    return this.#world.installs.filter((install) => install === this.at || this.#world.random.chance(0.5));
  }
}

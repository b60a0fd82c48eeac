import { memoize } from "../../../common/memoize.ts";
import type { SiteObject } from "../../../operator/decide/model/site-objects.ts";
import { accessFileSchema } from "../../../pod-contract/access-file.ts";
import type { Cluster } from "./cluster.ts";
import { Copier } from "./copier.ts";
import type { World } from "./world.ts";

const accessIn = memoize(({ data }: SiteObject) =>
  accessFileSchema.parse(JSON.parse(atob(data?.["access.json"] ?? ""))),
);

/** The copiers: pods that a kubelet keeps running, or parts of a broker that the pods' Secret only configures. */
export class Fleet {
  /** The brokers that no copier can reach from the other region. */
  readonly cutOff = new Set<string>();
  /** They keep their orders and logins for ever. */
  zombies: Copier[] = [];
  readonly #world: World;
  readonly #running = new Map<string, Copier>();

  constructor(world: World) {
    this.#world = world;
  }

  get copiers(): Copier[] {
    return [...this.#running.values()];
  }

  actors(): (() => void)[] {
    for (const site of this.#world.clusters) if (site.up) this.#keepRunning(site);
    return [...this.#running.values(), ...this.zombies].map((copier) => () => copier.act());
  }

  /** A pod forgets everything. A broker's copier keeps its cursors. */
  restart(copier: Copier): void {
    if (this.#world.kind === "native") copier.forget();
    else this.#running.delete(copier.name);
  }

  /** Its replacement starts beside it. */
  haunt(copier: Copier): void {
    this.#running.delete(copier.name);
    copier.zombie = true;
    this.zombies.push(copier);
  }

  #keepRunning(site: Cluster): void {
    const world = this.#world;
    const native = world.kind === "native";
    const wanted = new Set<string>();
    for (const [key, statefulSet] of site.objects) {
      const secret = key.startsWith("StatefulSet/") && site.objects.get(key.replace("StatefulSet", "Secret"));
      if (!secret) continue;
      const access = accessIn(secret);
      const host = native ? world.named(access.from) : site;
      for (let ordinal = 0; ordinal < (statefulSet.spec?.replicas ?? 0); ordinal++) {
        const name = native ? `${host.name}'s copier` : `pod from-${access.from}-${ordinal} at ${site.name}`;
        wanted.add(name);
        const copier = this.#running.get(name);
        if (!copier) this.#running.set(name, new Copier(world, { name, host, ordinal, access }));
        // A kubelet takes its time to refresh a volume.
        else if (copier.access !== access && world.random.chance(0.5)) copier.access = access;
      }
    }
    if (native) return;
    for (const { name, host } of this.#running.values()) {
      if (host === site && !wanted.has(name) && world.random.chance(0.5)) this.#running.delete(name);
    }
  }
}

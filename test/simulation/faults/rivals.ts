// What other controllers undo on a cluster or at a site.
import { RIVAL } from "../world/apps.ts";
import type { Region } from "../world/region.ts";
import { type Fault, fault, type Scene, victim } from "./fault.ts";

function standby({ world, app }: Scene): Region | undefined {
  return world.regions.find((it) => it.isUp && !it.isOpenTo(app) && it.other.isOpenTo(app));
}

export const OF_RIVALS: Fault[] = [
  fault("a rival opens the standby", 1, (scene) => {
    const [{ app }, on] = [scene, standby(scene)];
    const happen = (on: Region): void => {
      on.broker.grant(app);
      on.audit({ is: "aclsChanged", user: RIVAL });
    };
    return on && [`${app.name} on ${on.name}`, () => happen(on)];
  }),
  fault("a rival removes the replicators' users", 1, (scene) => {
    const { name, broker, isUp } = victim(scene);
    return isUp ? [name, () => broker.removeUsers("repl-")] : undefined;
  }),
  fault("a rival prunes the replicators' StatefulSets and Secrets", 1, (scene) => {
    const { name, site } = victim(scene);
    const happen = (): void => {
      for (const plural of ["statefulsets", "secrets"])
        for (const { metadata } of site.store.list(plural)) site.store.delete(plural, metadata.name);
    };
    return [name, happen];
  }),
];

// What other controllers undo on a cluster or at a site.
import { aclOf } from "../../../brokers/kafka/admin/access/acls.ts";
import { grantsOf, RIVAL } from "../world/apps.ts";
import type { Region } from "../world/region.ts";
import { type Fault, fault, type Scene, victim } from "./fault.ts";

function standby({ world, app }: Scene): Region | undefined {
  return world.regions.find((it) => it.isUp && !it.isOpenTo(app) && it.other.isOpenTo(app));
}

export const OF_RIVALS: Fault[] = [
  fault("a rival opens the standby", 1, (scene) => {
    const [{ app }, on] = [scene, standby(scene)];
    const happen = ({ kafka: { state } }: Region): void => {
      for (const grant of grantsOf(app)) state.acls.create(aclOf(grant));
      state.audit({ is: "aclsChanged", user: RIVAL });
    };
    return on && [`${app.name} on ${on.name}`, () => happen(on)];
  }),
  fault("a rival removes the replicators' users", 1, (scene) => {
    const { name, kafka, isUp } = victim(scene);
    const { credentials } = kafka.state.users;
    const happen = (): void => {
      for (const user of credentials.keys()) if (user.startsWith("repl-")) credentials.delete(user);
    };
    return isUp ? [name, happen] : undefined;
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

import { splitPartitionId } from "../../../brokers/api/model/offsets.ts";
import { sameJson } from "../../../common/json.ts";
import { itemsOn } from "../../../operator/decide/plan/record.ts";
import { CONSUMERS, TOPIC, USER } from "../model/cluster.ts";
import type { Checker } from "./broken.ts";

/**
 * No grant is revoked that a journal could not restore after a crash, and a retry never moves start offsets in use.
 * However often anything was killed, the end is the one that an undisturbed run has.
 */
export const stepsCanBeRepeated: Checker = (world, broken) => {
  const firstSeen = new Map<string, unknown>();

  return (event) => {
    if (event.is === "acted") {
      const { action, on } = event;
      const records = world.clusters.flatMap(({ planRecord }) => planRecord ?? []);
      if (action.do === "revoke") {
        const saved = records.flatMap(({ suspendedGrants, mirroredGrants }) => [
          ...itemsOn(suspendedGrants, on.name),
          ...mirroredGrants,
        ]);
        const unsaved = action.grants.find((grant) => grant.user === USER && !saved.some((it) => sameJson(it, grant)));
        if (unsaved) broken(`The right to ${unsaved.right} was taken on ${on.name}, and no journal has it.`);
      } else if (action.do === "scale" && action.replicas !== 0 && action.replicas !== CONSUMERS)
        broken(`The consumers come back with ${action.replicas} replicas, and had ${CONSUMERS}.`);
    } else if (event.is === "copied") {
      const { flow } = event.on.linkRecord ?? {};
      if (flow?.id !== event.by.flow) return;
      // A topic of diverted records joins a flow that is running, so each topic's offsets are watched from when it joins.
      for (const topic of [TOPIC, ...flow.topics.map(({ name }) => name)]) {
        const key = `${topic} in flow ${flow.id} to ${flow.to}`;
        const offsets = Object.entries(flow.targetStartOffsets).filter(([id]) => splitPartitionId(id).topic === topic);
        if (!firstSeen.has(key)) firstSeen.set(key, Object.fromEntries(offsets));
        else if (!sameJson(firstSeen.get(key), Object.fromEntries(offsets)))
          broken(`The target's start offsets of ${key} moved after copying had begun.`);
      }
    } else if (event.is === "settled") {
      const serving = event.install.decided?.plan.status.active;
      for (const cluster of world.clusters) {
        const found = [cluster.open, cluster.may(USER, "read", TOPIC), cluster.scaleOf("worker"), cluster.alias];
        const serves = cluster.name === serving;
        if (!sameJson(found, [serves, serves, serves ? CONSUMERS : 0, serving]))
          broken(`With ${serving} serving, writing, reading, the scale and the alias on ${cluster.name} are ${found}.`);
      }
    }
  };
};

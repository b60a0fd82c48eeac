import type { PlanRecord } from "../../../operator/decide/plan/record.ts";
import type { Acknowledged } from "../model/application.ts";
import { type Cluster, PLAN_KEY } from "../model/cluster.ts";
import type { Checker } from "./broken.ts";

/** A planned move promotes only a side that has everything. In the end, each record was consumed or its loss is counted. */
export const nothingIsLost: Checker = (world, broken) => {
  const { ledger } = world.application;
  const promoted = new Set<number>();
  /** Those that retention took from a side that was serving, or that had them as copies. That is the topic's own rule. */
  const expired = new Set<number>();
  /** Those that retention took while they were stranded. */
  const expiredStranded = new Set<number>();
  /** Those that only a rebuilt cluster had. */
  const destroyed = new Set<number>();
  let isLossKnowable = true;

  const offsetOn = (on: Cluster, { id, partition }: Acknowledged): number =>
    on.partition(partition)?.lastOffsetOf(id) ?? -1;
  const awaits = (on: Cluster, record: Acknowledged): boolean =>
    offsetOn(on, record) >= (on.partition(record.partition)?.head ?? 0);

  function checkDrained(from: Cluster, to: Cluster): void {
    const left = ledger.find((it) => !it.consumed && !it.late && awaits(from, it) && offsetOn(to, it) < 0);
    if (left) broken(`A planned move promotes ${to.name} while record ${left.id} is only on ${from.name}.`);
  }

  return (event) => {
    if (event.is === "acted" && event.action.do === "journal" && event.action.key === PLAN_KEY) {
      const { move, promoted: epoch } = event.action.value as PlanRecord;
      if (move?.epoch !== epoch || promoted.has(epoch)) return;
      promoted.add(epoch);
      if (move.kind === "planned") checkDrained(world.named(move.from), world.named(move.to));
    } else if (event.is === "expired") {
      const { on } = event;
      const other = world.otherThan(on.name);
      for (const record of event.records.map(({ id }) => ledger[id] as Acknowledged)) {
        const stranded = other.open && !on.open && offsetOn(other, record) < 0;
        if (!record.consumed) (stranded ? expiredStranded : expired).add(record.id);
      }
    } else if (event.is === "rebuilt") {
      const other = world.otherThan(event.on.name);
      // A limit of the design: a move that only the destroyed journal knew of leaves nothing to name its loss by.
      isLossKnowable = (event.on.planRecord?.promoted ?? 0) <= (other.planRecord?.promoted ?? 0);
      for (const it of ledger)
        if (!it.consumed && awaits(event.on, it) && offsetOn(other, it) < 0) destroyed.add(it.id);
    } else if (event.is === "settled") {
      const lost = ledger.filter(({ id, consumed }) => !consumed && !expired.has(id));
      const unexplained = lost.find(({ id }) => !expiredStranded.has(id) && !destroyed.has(id));
      if (unexplained) broken(`Record ${unexplained.id}, which ${unexplained.home} acknowledged, reached no consumer.`);
      const { status, conditions } = event.install.decided?.link ?? {};
      const admitted = conditions?.find(({ type }) => type === "NothingLost")?.holds === false;
      const withCluster = lost.find(({ id, late }) => destroyed.has(id) && !late);
      if (withCluster && isLossKnowable && !admitted)
        broken(`Record ${withCluster.id} went with a cluster, and no loss is named.`);
      const aged = lost.filter(({ id }) => expiredStranded.has(id)).length;
      const { dropped = 0, replacedTopics = 0 } = status?.records ?? {};
      if (aged > dropped && replacedTopics === 0)
        broken(`${aged} stranded records expired, and ${dropped} are counted.`);
    }
  };
};

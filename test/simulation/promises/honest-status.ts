import { getOrCreate } from "../../../common/collections.ts";
import type { Side } from "../../../operator/decide/model/side.ts";
import { isSealed } from "../../../pod-contract/link-phase.ts";
import { LINK_KEY, linkRecordIn, PARTITIONS, TOPIC, USER } from "../model/cluster.ts";
import { MAX_GAP_MS } from "../model/connection.ts";
import type { Install } from "../model/install.ts";
import type { Checker } from "./broken.ts";

/** A heartbeat counts for 10 s from when it is noticed, and a read may have begun a gap earlier. */
const OLDEST_MEASURE_MS = 10_000 + MAX_GAP_MS;

const showsOpen = ({ facts }: Side): boolean | undefined =>
  facts?.rights.grants.some(({ user, right, resource }) => user === USER && right === "write" && resource === TOPIC);

/** A lag is shown only if it was measured lately, and covers what is older. Readiness follows what was observed. */
export const statusIsHonest: Checker = (world, broken) => {
  const arrivals = new Map<object, number>();

  function checkLag({ decided }: Install): void {
    const { lagRecords, direction = "", state } = decided?.link.status ?? {};
    if (lagRecords === undefined) {
      if (state === "running") broken("The link is shown as running, with no lag.");
      return;
    }
    const source = world.named(direction.slice(0, 1));
    const target = world.otherThan(source.name);
    const sinceMs = world.nowMs - OLDEST_MEASURE_MS;
    if (![...target.heardAtMs.values()].some((atMs) => atMs >= sinceMs))
      broken(`A lag of ${lagRecords} is shown, and no copier has reported to ${target.name} lately.`);
    let overdue = 0;
    for (const id of PARTITIONS) {
      const [from, into] = [source.partition(id), target.partition(id)];
      for (const record of from?.records.slice(from.head) ?? []) {
        const isOld = getOrCreate(arrivals, record, () => world.nowMs) < sinceMs;
        if (isOld && !world.application.ledger[record.id]?.consumed && (into?.lastOffsetOf(record.id) ?? -1) < 0)
          overdue++;
      }
    }
    if (lagRecords < overdue)
      broken(`A lag of ${lagRecords} is shown, and ${overdue} records have long been uncopied.`);
  }

  function checkReadiness({ decided }: Install): void {
    if (!decided) return;
    const { pair, plan, link } = decided;
    const [serving, standby] = pair[0].name === plan.status.active ? pair : [pair[1], pair[0]];
    // The other journal may already tell of a grant that this side's last read was too early for.
    if (plan.outcome.state === "ready" && !showsOpen(serving) && !(serving.facts && world.named(serving.name).open))
      broken(`The plan is Ready, and ${serving.name} was not seen to take writes.`);
    if (!plan.conditions?.[0]?.holds) return;
    const records = pair.map(({ facts }) => linkRecordIn(facts?.control.get(LINK_KEY)));
    const copying = records.some((it) => it?.flow.from === serving.name && !isSealed(it));
    if (showsOpen(standby) !== false) broken(`FailoverReady is True, and ${standby.name} was not seen to be fenced.`);
    if (!copying || link.status.lagRecords === undefined) broken("FailoverReady is True, and nothing is seen to copy.");
  }

  return (event) => {
    if (event.is !== "decided") return;
    checkLag(event.install);
    checkReadiness(event.install);
  };
};

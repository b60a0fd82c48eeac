import type { Broker } from "../../brokers/api/broker.ts";
import { kafka } from "../../brokers/kafka/driver.ts";
import type { PairedLink } from "../../operator/decide/link/model/input.ts";
import { purgeActions } from "../../operator/decide/link/purges/follow.ts";
import { purgeReport } from "../../operator/decide/link/purges/report.ts";
import { withPurges } from "../../operator/decide/link/purges/schedule.ts";
import type { Action } from "../../operator/decide/model/decision.ts";
import { waitFor } from "../sandbox/process.ts";
import type { KafkaLink } from "./harness.ts";

/** The operator's own decisions on purges, over a link on real Kafka, with a clock that can be put forward. */
export function purgeOperator(link: KafkaLink, admins: Partial<Record<"a" | "b", Broker>> = {}) {
  const brokers = { ...link.brokers, ...admins };

  async function see(aheadMs = 0): Promise<PairedLink> {
    const side = async (name: "a" | "b") => ({
      name,
      broker: { traits: kafka.traits },
      facts: {
        info: { hiddenSettings: [] },
        progress: await link.brokers[name].journal("progress").read(),
        topics: await brokers[name].topics([`${link.topic}*`]),
      },
    });
    return {
      link: { metadata: { namespace: "test", name: link.topic }, spec: link.spec },
      pair: [await side("a"), await side("b")],
      now: { ms: Date.now() + aheadMs, monotonicMs: performance.now() },
    } as unknown as PairedLink;
  }

  const perform = (action: Action) =>
    action.do === "deleteRecords" && brokers[action.on as "a" | "b"].deleteRecords?.(action.topic, action.below);

  return {
    see,

    /** Journals what is pending, deletes what is due, and gives the report from before the deleting. */
    async decide(aheadMs = 0) {
      const seen = await see(aheadMs);
      await link.order({ purges: withPurges(seen, link.record()).purges });
      for (const action of purgeActions(seen, link.record())) await perform(action);
      return purgeReport(seen, link.record(), true);
    },

    /** Until the replicator has looked at the source's log start as it is now. */
    async untilReported() {
      const from = link.record().flow.from as "a" | "b";
      const oldest = async () =>
        (await link.brokers[from].topics([link.topic])).get(link.topic)?.value?.bounds[0]?.oldest;
      const isCurrent = async () => (await link.snapshots())[0]?.logStarts === (await oldest());
      await waitFor("the replicator to see the log start", isCurrent, 90_000);
    },
  };
}

import { type LinkSpec, linkKind } from "../../crds/schema/link.ts";
import { native } from "../../operator/decide/link/copiers/native/copier.ts";
import type { Copying } from "../../operator/decide/link/model/copier.ts";
import { conditionOf } from "../../operator/decide/link/model/copier.ts";
import type { PairedLink } from "../../operator/decide/link/model/input.ts";
import type { LinkRecord } from "../../pod-contract/link-record.ts";
import { topicOf } from "../contract/harness.ts";
import { pairUp, replicatorGrants } from "../contract/native.ts";
import { waitFor } from "../sandbox/process.ts";
import type { Side } from "./pair.ts";

/** Runs the native copier's decisions for one topic on real clusters, with no Kubernetes and no journal. */
export async function startCopier(sides: { a: Side; b: Side }, topic: string, given: Partial<LinkSpec> = {}) {
  const { a, b } = sides;
  const spec = linkKind.spec.parse({ remote: "r", source: "a", topics: [topic], ...given });
  const sideOf = (name: string) => (name === "a" ? a : b);
  const allow = async (held: boolean) => {
    for (const side of [a, b]) await side.broker.access?.set(await replicatorGrants(side, topic), held);
  };
  await pairUp(a);
  await b.broker.ensureTopic(await topicOf(a, topic));
  await allow(true);

  async function recordOf(from: Side, to: Side, epoch: number): Promise<LinkRecord> {
    const [source, target] = [await topicOf(from, topic), await topicOf(to, topic)];
    const pinned = {
      name: topic,
      partitions: source.partitions,
      compacted: source.compacted,
      sourceId: source.id,
      targetId: target.id,
      ...(epoch > 0
        ? { startPolicy: "attach", earlier: { generation: 1, reversed: true } }
        : { startPolicy: spec.from ?? "earliest" }),
    };
    const flow = { from: from.name, to: to.name, targetStartOffsets: {}, topics: [pinned] };
    return { epoch, phase: { name: "running" }, flow } as LinkRecord;
  }
  let record = await recordOf(a, b, 0);

  async function observe(): Promise<PairedLink> {
    const pair = await Promise.all(
      [a, b].map(async ({ name, broker }) => ({
        name,
        facts: { info: { self: { name } }, topics: await broker.topics([topic]) },
      })),
    );
    const now = { ms: Date.now(), monotonicMs: performance.now() };
    return { link: { metadata: { name: "link" }, spec }, pair, now } as PairedLink;
  }

  async function until(what: string, isSo: (copying: Copying) => unknown): Promise<Copying> {
    let last: Copying | undefined;
    const step = async () => {
      const seen = await observe();
      record = native.note?.(seen, record) ?? record;
      last = native.report(seen, record, []);
      const actions = native.start(seen, record);
      for (const action of actions) {
        const { native: copying } = sideOf(action.on).broker;
        if (action.do === "replicate") await copying?.replicate(action.order);
        if (action.do === "upkeep") await copying?.upkeep(action.order);
      }
      return actions.length === 0 && isSo(last) ? last : undefined;
    };
    return waitFor(what, step, 120_000).catch((error) => {
      throw new Error(`${error.message}\n${JSON.stringify([last, record])}`);
    });
  }

  async function turn(): Promise<void> {
    record = await recordOf(sideOf(record.flow.to), sideOf(record.flow.from), record.epoch + 1);
    record = native.note?.(await observe(), record) ?? record;
  }

  const isCopied = ({ figures }: Copying) => figures.lagRecords === 0;
  return {
    until,
    untilSettled: () => until("the link to settle", (it) => isCopied(it) && conditionOf(it, "FollowingAcks")?.holds),
    untilRisk: (reason: string) =>
      until(reason, ({ risks }) => risks?.some((it) => it.reason === reason)).then(({ risks }) => risks),

    /** Drains, sets the positions and reverses, as a planned move does. */
    async move(): Promise<void> {
      record = { ...record, phase: { name: "draining", drainEpoch: 1 } };
      await until("the drain", (it) => it.isDrained(1) && it.isPositioned(1, 0));
      await turn();
    },

    /** What is written from now on is stranded. */
    async cut(): Promise<void> {
      await allow(false);
      for (const side of [a, b]) {
        const peers = async () => [...((await topicOf(side, topic)).replication?.peers.values() ?? [])];
        await waitFor("the replicator to be shut out", async () => (await peers()).every((it) => !it.connected));
      }
    },

    /** Turns, as after a forced move, and lets the stranded records through. */
    async heal(): Promise<void> {
      await turn();
      await allow(true);
      // A replicator that was refused can wait a minute before it tries again.
      for (const side of [a, b]) await side.client.call("PUT", `persistent/${topic}/unload`);
      await until("the recovery", (it) => it.hasRecovered);
    },
  };
}

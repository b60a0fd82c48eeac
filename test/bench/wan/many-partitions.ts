import { sum } from "../../../common/collections.ts";
import type { Figures } from "../benchmark.ts";
import type { Rig } from "../kafka-rig/rig.ts";
import { MAX_IN_FLIGHT, startLink } from "../link.ts";
import { kafkaEnds } from "./kafka.ts";

const PARTITIONS = 12;
const WINDOW_BYTES = 1024 * 1024;
/** A link that may have only this many requests in flight uses one connection. */
const ONE_CONNECTION = 5;
/** The shares of the backlog between which the rate is read. */
const MEASURED = { from: 0.2, to: 0.8 };

/** Compares a link's defaults with one connection's five requests, where a TCP window limits each connection. */
export async function manyPartitions(rig: Rig): Promise<Figures> {
  const [proxy] = rig.b.proxies;
  proxy?.limitWindow(WINDOW_BYTES);
  const several = await rateWith(rig, MAX_IN_FLIGHT, 200_000);
  const one = await rateWith(rig, ONE_CONNECTION, 80_000);
  proxy?.limitWindow(Number.POSITIVE_INFINITY);
  return { wanKafkaManyPartitionsRecordsPerSecond: several, wanKafkaManyPartitionsVsOneConnection: several / one };
}

async function rateWith(rig: Rig, maxInFlight: number, backlog: number): Promise<number> {
  const topic = await rig.createTopic(`kafka-in-flight-${maxInFlight}`, PARTITIONS);
  const records = await rig.load.fill(topic, { records: rig.quick ? backlog / 2 : backlog, codec: "none" });
  const link = rig.own(await startLink(rig.dir, kafkaEnds(rig), topic.name, { maxInFlight }));
  const reach = async (share: number): Promise<{ atMs: number; held: number }> => {
    await rig.untilCopied(topic, records * share);
    return { held: sum(await rig.b.ends(topic)), atMs: performance.now() };
  };
  const [first, last] = [await reach(MEASURED.from), await reach(MEASURED.to)];
  await reach(1);
  await link.stop();
  await rig.load.verify(topic);
  await rig.deleteTopic(topic);
  const rate = ((last.held - first.held) * 1000) / (last.atMs - first.atMs);
  rig.narrate(`${PARTITIONS} partitions, ${maxInFlight} requests in flight: ${Math.round(rate)} records/s`);
  return rate;
}

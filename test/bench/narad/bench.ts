import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "../../../brokers/api/model/connection.ts";
import { range } from "../../../common/collections.ts";
import { naradClient } from "../../sandbox/narad/client.ts";
import { type RunningNarad, realNaradAvailable, startNarad } from "../../sandbox/narad/start.ts";
import { waitFor } from "../../sandbox/process.ts";
import type { BenchContext, Benchmark, Figures } from "../benchmark.ts";
import { type OnePodLink, startLink } from "../link.ts";
import { cpuSeconds, median } from "../measure.ts";
import { bareCopy, eachRecord, type Load, loadOn, PARTITIONS, type Stretch } from "./load.ts";

const [TOPIC, BARE_TOPIC] = ["orders", "bare"];
/** For the source's acks to show in its gauges, which is a delay and no limit on the rate. */
const FRONTIER_SHOWS_MS = 8000;
const ACKS = /\/ack",status="204"/;
const PATIENCE_MS = 180_000;

interface Stage {
  source: Load;
  target: Load;
  link: OnePodLink;
}

/** 1 KB of JSON. */
function order(id: string): string {
  const lines = range(0, 14).map((n) => ({ sku: `sku-${id}-${n}`, title: "A thing in a box", cents: 1999 + n }));
  return JSON.stringify({ id, lines, note: "" }).slice(0, -2).padEnd(998, "x").concat('"}');
}

async function fill(source: Load, stretch: Stretch): Promise<void> {
  await eachRecord(stretch, (partition, n) => source.produce(TOPIC, partition, `customer-${n % 500}`, order(`${n}`)));
  await waitFor("the records to be dispatched", async () => (await source.end(TOPIC)) === stretch.to);
  await source.ackAll(stretch);
}

/** Every record once, in its own partition, with its key and bytes. */
async function verify(target: Load, stretch: Stretch): Promise<void> {
  const found = new Set<string>();
  await eachRecord(stretch, async (partition, offset) => {
    const { key, payload } = JSON.parse(await target.replay(stretch.topic, partition, offset));
    const n = Number(payload.id);
    const intact = key === `customer-${n % 500}` && JSON.stringify(payload) === order(payload.id);
    if (intact && n >= stretch.from && n < stretch.to) found.add(`${partition}/${n}`);
  });
  if (found.size !== (stretch.to - stretch.from) * PARTITIONS) throw new Error(`${stretch.topic} is no true copy.`);
}

/** From the order to resume until the target has counted an ack for every record. */
async function linkCopy({ target, link }: Stage, records: number): Promise<void> {
  const goal = (await target.requests(ACKS)) + records;
  await link.resume();
  await waitFor("the acks on the target", async () => (await target.requests(ACKS)) >= goal, PATIENCE_MS);
}

async function round(stage: Stage, stretch: Stretch) {
  const { source, target, link } = stage;
  const records = (stretch.to - stretch.from) * PARTITIONS;
  const requests = async (): Promise<number> => (await source.requests()) + (await target.requests());
  async function timed(pid: number, topic: string, copy: () => Promise<void>) {
    const before = { requests: await requests(), cpu: cpuSeconds(pid), atMs: performance.now() };
    await copy();
    const rate = (records * 1000) / (performance.now() - before.atMs);
    const cpuMicros = ((cpuSeconds(pid) - before.cpu) * 1e6) / records;
    const requestsEach = ((await requests()) - before.requests) / records;
    await verify(target, { ...stretch, topic });
    return { rate, cpuMicros, requestsEach };
  }

  await fill(source, stretch);
  const frontierShown = sleep(FRONTIER_SHOWS_MS);
  const bare = await timed(process.pid, BARE_TOPIC, () => bareCopy(source, target, stretch, BARE_TOPIC));
  await frontierShown;
  const copied = await timed(link.pid, TOPIC, () => linkCopy(stage, records));
  await link.pause();
  // Longer than the pod takes to read its orders and finish its last read.
  await sleep(1500);
  return { bare, copied };
}

function connectionTo({ port, admin }: RunningNarad): Connection {
  return { driver: "narad", endpoints: [`http://127.0.0.1:${port}`], tls: { disabled: true }, login: admin };
}

async function measure({ dir, quick, narrate }: BenchContext, a: RunningNarad, b: RunningNarad): Promise<Figures> {
  const [atA, atB] = [a, b].map(({ port, admin }) => naradClient(`http://127.0.0.1:${port}`, admin));
  await Promise.all([atA?.createTopic(TOPIC), atB?.createTopic(TOPIC), atB?.createTopic(BARE_TOPIC)]);
  const link = await startLink(dir, { source: connectionTo(a), target: connectionTo(b) }, TOPIC, { paused: {} });
  const stage = { source: loadOn(a.port, a.admin), target: loadOn(b.port, b.admin), link };
  try {
    const rounds: Awaited<ReturnType<typeof round>>[] = [];
    let from = 0;
    for (const size of quick ? [1000, 2000] : [4000, 15_000, 15_000, 15_000]) {
      const { bare, copied } = await round(stage, { topic: TOPIC, from, to: from + size });
      const rates = `${Math.round(copied.rate)} records/s, the bare load ${Math.round(bare.rate)}`;
      narrate(`${from === 0 ? "warm-up" : `${link.lanes} lanes`}: ${rates}`);
      if (from > 0) rounds.push({ bare, copied });
      from += size;
    }
    if (await atB?.consume(TOPIC)) throw new Error("The link left a record unacked.");
    const mid = (read: (it: (typeof rounds)[number]) => number): number => median(rounds.map(read));
    return {
      naradShareOfBareLoad: mid(({ bare, copied }) => copied.rate / bare.rate),
      naradRecordsPerSecond: mid(({ copied }) => copied.rate),
      naradBareRecordsPerSecond: mid(({ bare }) => bare.rate),
      naradRequestsPerRecord: mid(({ copied }) => copied.requestsEach),
      naradBareRequestsPerRecord: mid(({ bare }) => bare.requestsEach),
      naradCpuMicrosPerRecord: mid(({ copied }) => copied.cpuMicros),
      naradBareCpuMicrosPerRecord: mid(({ bare }) => bare.cpuMicros),
    };
  } finally {
    await Promise.all([link.stop(), stage.source.close(), stage.target.close(), atA?.close(), atB?.close()]);
  }
}

/** A backlog that is consumed on the source, copied and acked on real Narad: by a link, and by a bare load generator. */
export const benchmark: Benchmark = {
  targets: [{ figure: "naradShareOfBareLoad", atLeast: 0.7 }],

  async run(context) {
    if (!realNaradAvailable()) throw new Error("This benchmark needs the narad program on PATH.");
    const start = (name: string): Promise<RunningNarad> => startNarad({ dir: context.dir, name });
    const [a, b] = await Promise.all([start("a"), start("b")]);
    context.narrate(a.description);
    try {
      return await measure(context, a, b);
    } finally {
      await Promise.all([a.stop(), b.stop()]);
    }
  },
};

import { randomBytes, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Connection } from "../../../brokers/api/model/connection.ts";
import { range } from "../../../common/collections.ts";
import { type Login, naradClient } from "../../sandbox/narad/client.ts";
import { type Release, startNarad } from "../../sandbox/narad/start.ts";
import { startProcess, waitFor } from "../../sandbox/process.ts";
import { startProxy } from "../../sandbox/proxy.ts";
import { inRepository } from "../../sandbox/repository.ts";
import { type LongPath, ROUND_TRIP_MS } from "./path.ts";

const REQUEST_BYTES = 960 * 1024;
/** The most that a batch adds to each payload here: the key, the partition and their punctuation. */
const ENVELOPE_BYTES = 50;

export interface NaradLoad {
  /** The target's. */
  release: Release;
  recordsPerRequest: number;
  recordBytes: number;
}

const urlOf = (port: number): string => `http://127.0.0.1:${port}`;

function connectionTo(port: number, login: Login): Connection {
  return { driver: "narad", endpoints: [urlOf(port)], tls: { disabled: true }, login };
}

async function startSource(dir: string) {
  const admin = { username: "admin", password: randomUUID() };
  const portFile = join(dir, `source-${randomUUID()}.port`);
  const command = [process.execPath, "--import", "tsx", inRepository("test/bench/wan/stand-in-process.ts")];
  const env = { PASSWORD: admin.password, PORT_FILE: portFile };
  const { stop } = startProcess(command, { env, cwd: inRepository("."), logFile: join(dir, "source.log") });
  return { admin, stop, port: await waitFor("the source", () => Number(readFileSync(portFile, "utf8"))) };
}

/** Two stand-ins, since the real Narad that can be had takes no batches. */
export async function withNarad<T>(dir: string, load: NaradLoad, work: (path: LongPath) => Promise<T>): Promise<T> {
  const [a, b] = await Promise.all([startSource(dir), startNarad({ dir, name: "b", release: load.release })]);
  const proxy = await startProxy({ upstreamPort: b.port });
  proxy.delay(ROUND_TRIP_MS);
  const [atA, atB] = [naradClient(urlOf(a.port), a.admin), naradClient(urlOf(b.port), b.admin)];
  const filling = randomBytes(load.recordBytes).toString("hex");
  const payloadOf = (n: number): string => `${`{"n":${n},"data":"${filling}`.slice(0, load.recordBytes - 2)}"}`;
  const recordsPerLane = Math.min(
    load.recordsPerRequest,
    Math.floor(REQUEST_BYTES / (load.recordBytes + ENVELOPE_BYTES)),
  );

  const path: LongPath = {
    source: connectionTo(a.port, a.admin),
    target: connectionTo(b.port, b.admin),
    path: connectionTo(proxy.port, b.admin),
    recordsPerLane,
    createTopic: (topic) => atA.createTopic(topic),

    async createCopy(topic) {
      await atB.deleteTopic(topic);
      await atB.createTopic(topic);
    },

    async produce(topic, from, to) {
      for (let next = from; next < to; next += recordsPerLane) {
        const numbers = range(next, Math.min(to, next + recordsPerLane));
        const messages = numbers.map((n) => `{"partition":0,"key":"order-${n}","payload":${payloadOf(n)}}`);
        const { status } = await atA.request("POST", `/v1/topics/${topic}/produce/batch`, `{"messages":[${messages}]}`);
        if (status !== 202) throw new Error(`Producing answered ${status}.`);
      }
    },

    arrived: async (topic) => (await atB.topic(topic))?.partition_stats[0]?.high_watermark ?? 0,

    async verify(topic, count) {
      const records = b.standIn?.records(topic) ?? [];
      const intact = records.flatMap(({ key, payload }) => {
        const n = Number(key.toString().slice("order-".length));
        return n < count && payload.toString("latin1") === payloadOf(n) ? [n] : [];
      });
      if (records.length !== count || new Set(intact).size !== count) throw new Error(`${topic} is no true copy.`);
    },
  };
  try {
    return await work(path);
  } finally {
    await Promise.all([atA.close(), atB.close(), proxy.close()]);
    await Promise.all([a.stop(), b.stop()]);
  }
}

import type { TestContext } from "vitest";
import type { Connection } from "../../brokers/api/model/connection.ts";
import type { BrokerError } from "../../brokers/api/model/errors.ts";
import type { SinkOptions } from "../../brokers/api/pipe/sink.ts";
import { connect } from "../../brokers/drivers.ts";
import type { Interceptor, SeenRequest } from "../sandbox/narad/stand-in/faults.ts";
import type { Release } from "../sandbox/narad/start.ts";
import { waitFor } from "../sandbox/process.ts";
import { startTestNarad } from "../support/brokers.ts";
import { sinkOptions } from "../support/copying.ts";

/** A stand-in with the topic `t` and the driver connected to it, until the test ends. */
export async function setUp({ onTestFinished }: TestContext, release: Release = "3.2") {
  const narad = await startTestNarad("a", release);
  onTestFinished(narad.stop);
  await narad.client.createTopic("t");

  function connectWith(change: Partial<Connection>) {
    const broker = connect({ ...narad.connection, ...change });
    onTestFinished(broker.close);
    return broker;
  }
  const broker = connectWith({});
  const troubles: (BrokerError | undefined)[] = [];

  return {
    narad,
    broker,
    connectWith,
    troubles,

    sink(options: Partial<SinkOptions> = {}) {
      const onTrouble = (_: string, error: BrokerError | undefined) => void troubles.push(error);
      const sink = broker.sink([{ name: "t" }], sinkOptions({ onTrouble, ...options }));
      onTestFinished(() => sink.close());
      return sink;
    },

    /** Lists the requests that carry records, and lets `fault` answer them. */
    watchWrites(fault: Interceptor = () => undefined) {
      const writes: (SeenRequest & { atMs: number })[] = [];
      narad.standIn.intercept((request) => {
        if (!request.path.includes("/produce") || isProbe(request)) return undefined;
        writes.push({ ...request, atMs: performance.now() });
        return fault(request);
      });
      return writes;
    },

    /** The values in `t`, once there are `count`. */
    async stored(count: number): Promise<unknown[]> {
      await waitFor(`${count} records`, () => narad.standIn.records("t").length >= count);
      return narad.standIn.records("t").map(({ payload }) => JSON.parse(payload.toString()));
    },
  };
}

const PROBE_BYTES = [0, 101].map((count) => JSON.stringify({ messages: Array(count).fill({}) }).length);

function isProbe({ path, bytes, headers }: SeenRequest): boolean {
  return path.endsWith("/batch") && !headers["content-encoding"] && PROBE_BYTES.includes(bytes);
}

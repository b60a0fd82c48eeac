import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import kafkajs from "../../kafka/kafkajs.mjs";
import { connect } from "./broker.mjs";

const EVERY_MS = 1000;
const ORDERS = 2;
const ABORT_EVERY = 3;
const TIMEOUT_MS = 5000;

/**
 * Places orders in transactions, and aborts every third. An order's id says if it is to be aborted.
 * Each site has a partition of its own for these, because kafkajs misreads transactions that interleave.
 */
export async function transact({ settings, note, stopping }) {
  const { topic, endpoints, user, siteIndex: partition } = settings;
  const kafka = connect(settings, { retry: { retries: 2, initialRetryTime: 50 } });
  let count = 0;

  async function placeOrders(producer) {
    const aborts = ++count % ABORT_EVERY === 0;
    const ids = Array.from({ length: ORDERS }, () => `${aborts ? "aborted" : "committed"}-${randomUUID()}`);
    const sentAt = Date.now();
    const transaction = await producer.transaction();
    const messages = ids.map((id) => ({ partition, key: id, value: JSON.stringify({ id }) }));
    await transaction.send({ topic, messages }).catch(async (error) => {
      await transaction.abort();
      throw error;
    });
    await (aborts ? transaction.abort() : transaction.commit());
    for (const id of ids) note(aborts ? "aborted" : "producer", { id, broker: endpoints.join(), sentAt });
  }

  while (!stopping.aborted) {
    const producer = kafka.producer({
      transactionalId: `${user}-site-${partition}`,
      transactionTimeout: TIMEOUT_MS,
      idempotent: true,
      maxInFlightRequests: 1,
      allowAutoTopicCreation: false,
      createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
    });
    const pause = () => sleep(EVERY_MS, undefined, { signal: stopping }).catch(() => {});
    try {
      await producer.connect();
      for (; !stopping.aborted; await pause()) await placeOrders(producer);
    } catch (error) {
      // The next producer with this id has the broker abort what this one left open.
      console.log(`${new Date().toISOString()} transaction: ${error.message}`);
      await pause();
    }
    await producer.disconnect();
  }
}

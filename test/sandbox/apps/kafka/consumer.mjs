import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import "../../kafka/codecs.mjs";
import { report } from "../trouble.mjs";
import { connect, METADATA_MS } from "./broker.mjs";

const COMMIT_EVERY_MS = 1000;
const RETRY_MS = 200;
const SESSION_MS = 6000;

/** Processes orders at least once: an order is in the ledger before its offset is committed. */
export async function consume({ settings, note, stopping }) {
  const { topic, group, endpoints } = settings;
  const broker = endpoints.join();
  const stopped = once(stopping, "abort");
  // A join can wait a whole session for a member that died.
  const kafka = connect(settings, { requestTimeout: 2 * SESSION_MS });

  async function serveAsMember() {
    const consumer = kafka.consumer({
      groupId: group,
      allowAutoTopicCreation: false,
      metadataMaxAge: METADATA_MS,
      sessionTimeout: SESSION_MS,
      heartbeatInterval: 1000,
      maxWaitTimeInMs: 200, // Sat out on SIGTERM.
      retry: { retries: 3, initialRetryTime: 50, restartOnFailure: async () => false },
    });
    const uncommitted = new Map();
    // kafkajs rejoins for a new partition without committing first, as other clients do. Those repeats are its own.
    const lastHandled = new Map();
    const crashed = new Promise((resolve) =>
      consumer.on(consumer.events.CRASH, ({ payload }) => resolve(payload.error)),
    );
    consumer.on(consumer.events.GROUP_JOIN, () => {
      uncommitted.clear();
      report(broker);
    });

    async function eachMessage({ partition, message }) {
      if (stopping.aborted) return;
      const id = orderId(message.value);
      const isNew = Number(message.offset) > (lastHandled.get(partition) ?? -1);
      if (isNew) lastHandled.set(partition, Number(message.offset));
      if (id && isNew) note(id, broker);
      uncommitted.set(partition, { topic, partition, offset: String(Number(message.offset) + 1) });
    }

    async function commit() {
      const positions = [...uncommitted.values()];
      if (positions.length > 0) await consumer.commitOffsets(positions);
      for (const done of positions) if (uncommitted.get(done.partition) === done) uncommitted.delete(done.partition);
    }

    try {
      await consumer.connect();
      // Without a position it starts at the end, so that a position which was not copied shows as loss.
      await consumer.subscribe({ topic, fromBeginning: false });
      await consumer.run({ autoCommit: false, eachMessage });
      while (!stopping.aborted) {
        const outcome = await Promise.race([sleep(COMMIT_EVERY_MS), crashed, stopped]);
        if (outcome instanceof Error) throw outcome;
        await commit();
      }
      await commit(); // SIGTERM may have come during the one before.
    } finally {
      await consumer.disconnect();
    }
  }

  while (!stopping.aborted) {
    await serveAsMember().catch((error) => {
      report(broker, error.message);
      return sleep(RETRY_MS);
    });
  }
}

/** Anyone may write to the topic by hand. */
function orderId(value) {
  try {
    return JSON.parse(value)?.id;
  } catch {
    return undefined;
  }
}

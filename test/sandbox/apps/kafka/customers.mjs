import { randomInt, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { sender } from "./sender.mjs";

const EVERY_MS = 250;
const NEW_KEY_EVERY_MS = 500;
const KEYS_IN_USE = 20;
const DELETE_ONE_IN = 5;

/**
 * Updates and deletes keys of the compacted topic. Each key is in use for ten seconds and then never again: long enough
 * for both sides of a forced move to write it, and no later write hides a wrong value.
 */
export async function updateCustomers({ settings, note, stopping }) {
  const send = sender({ ...settings, topic: settings.compactedTopic });
  while (!stopping.aborted) {
    const sentAt = Date.now();
    const key = `customer-${Math.floor(sentAt / NEW_KEY_EVERY_MS) - randomInt(KEYS_IN_USE)}`;
    const value = randomInt(DELETE_ONE_IN) === 0 ? null : randomUUID();
    const update = { id: randomUUID(), key, value, sentAt };
    note("attempt", update);
    const broker = await send(key, value);
    if (broker) note("update", { ...update, broker });
    await sleep(EVERY_MS, undefined, { signal: stopping }).catch(() => {});
  }
}

import { randomInt, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const MAX_IN_FLIGHT = 8;
const RETRY_MS = 200;
const REGULARS = 10;
const REGULAR_ONE_IN = 5;

/**
 * Places orders at a steady rate. Those that fall due while the broker is away are never placed, so no burst follows.
 * An order's key is its id. With `hasRegulars`, some have a regular customer's key instead, which is written often.
 */
export async function produce({ send, note, rate, hasRegulars, stopping }) {
  async function placeOrder() {
    const order = { id: randomUUID(), cents: randomInt(100, 50_000) };
    const key = hasRegulars && randomInt(REGULAR_ONE_IN) === 0 ? `regular-${randomInt(REGULARS)}` : order.id;
    while (!stopping.aborted) {
      const sentAt = Date.now();
      const acknowledgedBy = await send(key, JSON.stringify(order));
      if (acknowledgedBy) return note(order.id, acknowledgedBy, sentAt);
      await sleep(RETRY_MS);
    }
  }

  const inFlight = new Set();
  let due = performance.now();
  while (!stopping.aborted) {
    if (inFlight.size < Math.min(MAX_IN_FLIGHT, rate)) {
      const placing = placeOrder().finally(() => inFlight.delete(placing));
      inFlight.add(placing);
    }
    due = Math.max(due + 1000 / rate, performance.now());
    await sleep(Math.max(due - performance.now(), 0), undefined, { signal: stopping }).catch(() => {});
  }
  await Promise.all(inFlight);
}

import type { LimitFunction } from "p-limit";

/**
 * Runs a task for each item. Throws the first failure only once all have ended, so that none is still running on a
 * retry.
 */
export async function allOf<T, R>(
  limit: LimitFunction,
  items: Iterable<T>,
  task: (item: T) => R | Promise<R>,
): Promise<R[]> {
  const results = await Promise.allSettled([...items].map((item) => limit(() => task(item))));
  return results.map((result) => {
    if (result.status === "rejected") throw result.reason;
    return result.value;
  });
}

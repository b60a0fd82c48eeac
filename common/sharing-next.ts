/**
 * Wraps `read` so that only one call runs at a time. All who ask during a call share the next one, so each caller gets
 * a result that was read after it asked.
 */
export function sharingNext<T>(read: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    next ??= running.then(() => {
      next = undefined;
      return read();
    });
    running = next.catch(() => undefined);
    return next;
  };
}

/** A step that several tests need. Whichever runs first takes it, so each test can also run alone. */
export function once<T>(step: () => Promise<T>): () => Promise<T> {
  let taken: Promise<T> | undefined;
  return () => {
    taken ??= step();
    return taken;
  };
}

/** The first items of a list that take at most `bytes` as JSON, so that a status or a journal entry stays storable. */
export function fitting<T>(items: readonly T[], bytes: number): T[] {
  let used = 0;
  const tooMany = items.findIndex((item) => {
    used += Buffer.byteLength(JSON.stringify(item)) + 1;
    return used > bytes;
  });
  return items.slice(0, tooMany < 0 ? undefined : tooMany);
}

/** The hashes whose first 32 bits leave `remainder` when they are divided by `of`. */
export interface Slice {
  remainder: number;
  of: number;
}

/** Each attempt reads the partition again, so this bounds the time that a partition can take. */
const MOST_ATTEMPTS = 63;

export function isIn({ remainder, of }: Slice, hash: string): boolean {
  return of === 1 || Number.parseInt(hash.slice(0, 8), 16) % of === remainder;
}

/**
 * Bounds memory: compares all hashes at once and, wherever `compare` runs out of room and returns false, each half of
 * them by itself. Returns the slices that were compared, and whether they are all there are.
 */
export async function bySlices(
  compare: (slice: Slice) => Promise<boolean>,
): Promise<{ slices: Slice[]; isWhole: boolean }> {
  const pending: Slice[] = [{ remainder: 0, of: 1 }];
  const slices: Slice[] = [];
  for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
    const slice = pending.pop();
    if (!slice) break;
    const { remainder, of } = slice;
    if (await compare(slice)) slices.push(slice);
    else pending.push({ remainder: remainder + of, of: 2 * of }, { remainder, of: 2 * of });
  }
  return { slices, isWhole: pending.length === 0 };
}

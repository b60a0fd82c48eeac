/** A pattern is a name in which `*` stands for any text, anywhere. Matching never backtracks. */

export function isPattern(name: string): boolean {
  return name.includes("*");
}

/** Whether a pattern is a plain name, or a prefix with one `*` at its end. A broker's grants can name nothing else. */
export function isNameOrPrefix(pattern: string): boolean {
  return !isPattern(pattern.slice(0, -1));
}

/** The narrowest name or prefix that matches all that `pattern` matches. */
export function enclosingPrefix(pattern: string): string {
  return isPattern(pattern) ? pattern.slice(0, pattern.indexOf("*") + 1) : pattern;
}

/** Whether `pattern` matches all that `other` matches. `other` is a name or another pattern. */
export function covers(pattern: string, other: string): boolean {
  const first = pattern.indexOf("*");
  if (first < 0) return pattern === other;
  if (first === pattern.length - 1) return first === 0 || other.startsWith(pattern.slice(0, first));
  const last = pattern.lastIndexOf("*");
  const [head, tail] = [pattern.slice(0, first), pattern.slice(last + 1)];
  const end = other.length - tail.length;
  if (end < head.length || !other.startsWith(head) || !other.endsWith(tail)) return false;
  if (first === last) return true;
  // Matching each piece as early as possible leaves the most text for the rest, so no other position needs trying.
  let position = head.length;
  for (const piece of pattern.slice(first + 1, last).split("*")) {
    const found = other.indexOf(piece, position);
    position = found + piece.length;
    if (found < 0 || position > end) return false;
  }
  return true;
}

export function coveredBy(patterns: readonly string[], other: string): boolean {
  return patterns.some((pattern) => covers(pattern, other));
}

/** Whether some name matches both. */
function intersect(left: string, right: string): boolean {
  if (!isPattern(left)) return covers(right, left);
  if (!isPattern(right)) return covers(left, right);
  // The stars of each pattern can absorb the other's middle, so only the heads and the tails can disagree.
  const headOf = (pattern: string): string => pattern.slice(0, pattern.indexOf("*"));
  const tailOf = (pattern: string): string => pattern.slice(pattern.lastIndexOf("*") + 1);
  const headsAgree = left.startsWith(headOf(right)) || right.startsWith(headOf(left));
  return headsAgree && (left.endsWith(tailOf(right)) || right.endsWith(tailOf(left)));
}

/** Whether some name matches both `other` and one of `patterns`. */
export function overlaps(patterns: readonly string[], other: string): boolean {
  return patterns.some((pattern) => intersect(pattern, other));
}

/**
 * Recognizes a regular expression or a comma list, as MirrorMaker takes them. `.*` counts only where no word precedes
 * it, since `payments.*` is a good pattern. The API server evaluates this expression too, so it must be valid RE2.
 */
export const MIRRORMAKER_SYNTAX = /[\\|,]|^\^|\$$|\.[+?]|[)\]][*+?{]|\[.-.|(^|[-_./])\.\*/;

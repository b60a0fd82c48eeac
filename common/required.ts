import assert from "node:assert/strict";

/** Returns a value that the caller knows to be present. Its absence is a bug, which must not pass for a zero. */
export function required<T>(value: T | undefined, what: string): T {
  assert(value !== undefined, `Internal error: ${what} is missing.`);
  return value;
}

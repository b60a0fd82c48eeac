import { hash } from "node:crypto";

/** Whether two values would be equal once stored as JSON. Key order and undefined fields do not count. */
export function sameJson(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (!isContainer(left) || !isContainer(right)) return JSON.stringify(left ?? null) === JSON.stringify(right ?? null);
  if (Array.isArray(left) || Array.isArray(right)) {
    if (!Array.isArray(left) || !Array.isArray(right)) return false;
    return left.length === right.length && left.every((item, index) => sameJson(item, right[index]));
  }
  for (const key in left) {
    if (left[key] !== undefined && (right[key] === undefined || !sameJson(left[key], right[key]))) return false;
  }
  for (const key in right)
    if (right[key] !== undefined && !(Object.hasOwn(left, key) && left[key] !== undefined)) return false;
  return true;
}

function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !("toJSON" in value);
}

/** Undefined for bad JSON. The parser's own error quotes its input, which may be a secret or a payload. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The first `length` hex digits of the SHA-256 of a value's JSON. Key order counts. */
export function digest(value: unknown, length = 16): string {
  return hash("sha256", JSON.stringify(value)).slice(0, length);
}

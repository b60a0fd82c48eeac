import { memoizeByText } from "./memoize.ts";
import { required } from "./required.ts";

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;
/** The retention of a topic whose records never expire. */
export const FOREVER_MS = 100 * 365 * DAY_MS;

const UNIT_MS: Record<string, number> = { d: DAY_MS, h: HOUR_MS, m: 60_000, s: 1000, ms: 1 };

/** Go's durations, plus `d` for days. Valid in JavaScript and in the API server's RE2. */
export const DURATION_PATTERN = /^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d))+$/;

/** The most days that the pattern admits. */
const LONGEST_MS = 999_999 * DAY_MS;

export const parseDuration = memoizeByText((text): number => {
  if (!DURATION_PATTERN.test(text)) throw new Error(`"${text}" is not a duration. Write it like 30s, 1h30m or 90d.`);
  let total = 0;
  for (const [, amount, unit] of text.matchAll(/([0-9.]+)(ms|s|m|h|d)/g)) {
    total += Number(amount) * required(UNIT_MS[String(unit)], "the unit of a duration");
  }
  return Math.round(total);
});

/** Formats a duration in its two largest units, rounded down: 6d23h, 4m10s, 0s. */
export function formatDuration(ms: number): string {
  let rest = Math.min(Math.max(0, ms), LONGEST_MS);
  const parts: string[] = [];
  for (const [unit, size] of Object.entries(UNIT_MS).slice(0, -1)) {
    const amount = Math.floor(rest / size);
    rest -= amount * size;
    if (amount > 0 || parts.length > 0) parts.push(amount > 0 ? `${amount}${unit}` : "");
  }
  return parts.slice(0, 2).join("") || "0s";
}

import { test } from "vitest";

/** Why the tests on real Pulsar are skipped. Undefined when they are asked for. */
export const TOO_SLOW = process.env.UNDERSTUDY_TEST_PULSAR
  ? undefined
  : "Real Pulsar is slow to start: npm run test:pulsar";

export function slowTest(name: string, body: () => Promise<void>): void {
  test(name, (context) => (TOO_SLOW ? context.skip(TOO_SLOW) : body()));
}

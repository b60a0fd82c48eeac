/** Why the tests on real Pulsar are skipped. Undefined when they are asked for. */
export const TOO_SLOW = process.env.UNDERSTUDY_TEST_PULSAR
  ? undefined
  : "Real Pulsar is slow to start: npm run test:pulsar";

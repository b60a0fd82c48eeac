import { expect, test } from "vitest";
import { CASES, KNOWN_REPEATS } from "./cases.ts";
import { play } from "./history.ts";

test.for(Object.entries(CASES))("every promise is kept when %s", async ([, script]) => {
  const { breach, transcript } = await play(1, script);
  expect(breach, transcript).toBeUndefined();
});

test.for(Object.entries(KNOWN_REPEATS))("a record is still stored twice when %s", async ([, script]) => {
  const { breach, transcript } = await play(1, script);
  expect(breach?.why, transcript).toMatch(/stored record .* a second time/);
});

import { expect, test } from "vitest";
import { CASES } from "./cases.ts";
import { play } from "./history.ts";

test.for(Object.entries(CASES))("every promise is kept when %s", async ([, script]) => {
  const { breach, transcript } = await play(1, script);
  expect(breach, transcript).toBeUndefined();
});

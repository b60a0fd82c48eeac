import { expect, test } from "vitest";
import { CASES } from "./cases.ts";
import { play } from "./history.ts";

test.for(Object.entries(CASES))("every promise is kept when %s", async ([, script]) => {
  const { breach, excused, transcript } = await play(1, script);
  expect({ breach, excused: [...excused] }, transcript).toEqual({ breach: undefined, excused: [] });
});

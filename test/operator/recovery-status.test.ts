import { expect, test } from "vitest";
import { writeDelayMs } from "../../operator/runtime/status-writer.ts";

function statusWith(waiting: number, diverted?: object) {
  return { observedGeneration: 1, records: { waiting }, diverted: diverted && [{ topic: "orders", ...diverted }] };
}

test.each([
  ["the last stranded record is recovered", statusWith(20), statusWith(0)],
  ["records are found to be stranded", statusWith(0), statusWith(20)],
  [
    "diverted records can be dealt with",
    statusWith(0, { state: "filling" }),
    statusWith(0, { state: "held", id: "x" }),
  ],
])("a link's status is written at once when %s, so that it agrees with its plan's", (_, written, status) => {
  expect(writeDelayMs(written, 1000, status, [])).toBe(0);
});

test("a count of waiting records that only falls is written with the other figures", () => {
  expect(writeDelayMs(statusWith(20), 1000, statusWith(5), [])).toBe(9000);
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { coveredBy, covers, enclosingPrefix, MIRRORMAKER_SYNTAX, overlaps } from "../../common/patterns.ts";
import { isWithinScope, reachesScope, selects } from "../../common/topic-selection.ts";

test.each([
  ["orders", "orders", true, true],
  ["orders", "orders.eu", false, false],
  ["orders*", "orders", true, true],
  ["orders*", "orders.eu*", true, true],
  ["orders.eu*", "orders*", false, true],
  ["orders", "orders*", false, true],
  ["orders.*", "orders-eu", false, false],
  ["*", "anything*", true, true],
  ["*.events", "orders.events", true, true],
  ["*.events", "orders.events.dlq", false, false],
  ["*.events", "orders*", false, true],
  ["*.events", "*.commands", false, false],
  ["app.*.v1", "app.v1", false, false],
  ["app.*.v1", "app..v1", true, true],
  ["*tmp*", "a-tmp-*", true, true],
  ["a*b*b", "ab", false, false],
])("%s against %s: covers %s, overlaps %s", (pattern, other, covering, overlapping) => {
  const patterns = ["unrelated", pattern];
  expect([coveredBy(patterns, other), overlaps(patterns, other)]).toEqual([covering, overlapping]);
});

const text = (...letters: string[]) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 });

test("a pattern matches the names that its regular expression does, and overlaps any other that matches one", () => {
  fc.assert(
    fc.property(text("a", "b", "*"), text("a", "b", "*"), text("a", "b"), (pattern, other, name) => {
      expect(covers(pattern, name)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name));
      if (covers(pattern, name) && covers(other, name)) expect(overlaps([pattern], other)).toBe(true);
      if (covers(pattern, other) && covers(other, name)) expect(covers(pattern, name)).toBe(true);
      expect(covers(enclosingPrefix(pattern), pattern)).toBe(true);
    }),
    { numRuns: 3000 },
  );
});

test("a pattern that would keep a backtracking matcher busy for ever is answered", () => {
  expect(covers(`${"*a".repeat(120)}*b*`, "a".repeat(249))).toBe(false);
});

test.each([
  [{ topics: ["*"] }, "orders", true],
  [{ topics: ["*"] }, "_schemas", false],
  [{ topics: ["*"] }, "connect-offsets", false],
  [{ topics: ["*"] }, "my-connect-cluster-status", false],
  [{ topics: ["*"] }, "connect-events", true],
  [{ topics: ["*", "_schemas"] }, "_schemas", true],
  [{ topics: ["connect-*"] }, "connect-offsets", true],
  [{ topics: ["*orders"] }, "understudy.stranded.orders", false],
  [{ topics: ["u*"] }, "understudy.stranded.orders", false],
  [{ topics: ["app*", "app-tmp"], exclude: ["*-tmp"] }, "app-tmp", false],
  [{ topics: ["app*"], exclude: ["*-tmp"], kept: ["app-tmp"] }, "app-tmp", true],
])("%j takes %s: %s", (selection, name, taken) => {
  const answers = [selects(selection, name), reachesScope([selection], name), isWithinScope([selection], name)];
  expect(answers).toEqual([taken, taken, taken]);
});

test.each([
  ["app-*", true, true],
  ["app*", true, false],
  ["app-tmp-*", false, false],
  ["other*", false, false],
])("a grant on %s reaches the link: %s, and is within it: %s", (resource, reaching, within) => {
  const scope = [{ topics: ["app-*"], exclude: ["app-tmp*"] }];
  expect([reachesScope(scope, resource), isWithinScope(scope, resource)]).toEqual([reaching, within]);
});

test.each([".*", "orders\\..*", "orders-.*", ".*-events", "one, two", "one|two", "^one$", "app.+", "app[0-9]"])(
  "%s is MirrorMaker's syntax",
  (written) => expect(MIRRORMAKER_SYNTAX.test(written)).toBe(true),
);

test.each(["*", "payments.*", "*.events", "app.*.v1", "$Default", "billing (eu)"])(
  "%s is a name or a pattern",
  (written) => expect(MIRRORMAKER_SYNTAX.test(written)).toBe(false),
);

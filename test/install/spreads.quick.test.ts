import { expect, test } from "vitest";
import { withSharedShapes } from "../../cmd/spreads.ts";

test("the build changes only the object literals that begin with a spread", () => {
  const untouched = 'const { ...rest } = a; f("{...a}", [...a], { b, ...a }, `{...a}`, /{...a}/, {});';
  expect(withSharedShapes(untouched)).toBe(untouched);
  expect(withSharedShapes("f({...{...a, b}, c: {...d}})")).toBe("f({...null,...{...null,...a, b}, c: {...null,...d}})");
});

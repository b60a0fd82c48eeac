import { expect, test } from "vitest";
import type { ObjectMeta } from "../../../crds/schema/common.ts";
import { References } from "../../../operator/runtime/inputs/references.ts";

test("an edit concerns the resources whose last decision looked the object up or listed its kind", () => {
  const references = new References();
  const secrets = references.recording("Secret", { get: () => undefined, list: () => [] });
  const readersOf = (namespace: string, name: string) =>
    references.readersOf("Secret", { namespace, name } as ObjectMeta);
  references.during("one", () => secrets.get("dr", "old"));
  references.during("one", () => secrets.get("dr", "missing"));
  references.during("lister", () => secrets.list("dr"));
  secrets.get("dr", "outside");

  expect(readersOf("dr", "missing")).toEqual(["one", "lister"]);
  expect([readersOf("dr", "old"), readersOf("dr", "outside")]).toEqual([["lister"], ["lister"]]);
  expect(readersOf("other", "missing")).toEqual([]);
});

import { readFileSync } from "node:fs";
import { load, loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { inRepository } from "../repository.ts";
import { protectionManifest } from "./manifest.ts";
import { shopNames } from "./names.ts";

/** The paths in `value` for which the schema has a default, or says that the operator supplies one. */
function defaulted(value, schema, path) {
  if (typeof value !== "object") return "default" in schema || /Default:/.test(schema.description ?? "") ? [path] : [];
  const own = "default" in schema ? [path] : [];
  const within = ([name, inner]) => defaulted(inner, schema.items ?? schema.properties[name], `${path}.${name}`);
  return [...own, ...Object.entries(value).flatMap(within)];
}

test("the manifest of the demo and the tutorial sets nothing that has a default", () => {
  const region = { url: "localhost:9093", namespace: "shop" };
  const sandbox = { driver: { name: "kafka" }, regions: { a: region, b: region } };
  const resources = loadAll(protectionManifest(sandbox, shopNames(), ["orders"]));
  expect(resources).toHaveLength(5);
  const found = resources.flatMap(({ kind, spec }) => {
    const crd = load(readFileSync(inRepository(`crds/${kind.toLowerCase()}s.understudy.dev.yaml`), "utf8"));
    return defaulted(spec, crd.spec.versions[0].schema.openAPIV3Schema.properties.spec, kind);
  });
  expect(found).toEqual([]);
});

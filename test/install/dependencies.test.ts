import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { inRepository } from "../sandbox/repository.ts";

/** These run only while building, when the development dependencies are there. */
const BUILD_STEPS = ["cmd/bundle.ts", "cmd/spreads.ts"];

const read = (path: string) => readFileSync(inRepository(path), "utf8");

// In a checkout a development dependency loads just as well, so no other quick test would notice.
test("the product imports exactly its production dependencies", () => {
  const directories: string[] = JSON.parse(read("tsconfig.json")).include;
  const imported = directories
    .flatMap((it) => readdirSync(inRepository(it), { recursive: true, encoding: "utf8" }).map((file) => join(it, file)))
    .filter((file) => file.endsWith(".ts") && !BUILD_STEPS.includes(file))
    .flatMap((file) => read(file).match(/(?<=\bfrom "|\bimport[ (]")(@[\w-]+\/)?\w[\w.-]*(?=["/])/g) ?? []);
  expect([...new Set(imported)].sort()).toEqual(Object.keys(JSON.parse(read("package.json")).dependencies).sort());
});

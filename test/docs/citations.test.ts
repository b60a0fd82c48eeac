import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { inRepository } from "../sandbox/repository.ts";

const read = (path: string) => readFileSync(inRepository(path), "utf8");

/** A file in backticks, then its titles in quotes. */
function citationsIn(text: string): { file: string; titles: string[] }[] {
  return [...text.matchAll(/`([\w/.-]+\.ts)`((?:,? "[^"]+")*)/g)].map(([, file = "", quoted = ""]) => ({
    file,
    titles: [...quoted.matchAll(/"([^"]+)"/g)].map(([, title = ""]) => title),
  }));
}

test.each(["hazards", "promises", "limits"])("every test that docs/%s.md cites exists", (page) => {
  const citations = citationsIn(read(`docs/${page}.md`));
  expect(citations).not.toEqual([]);
  const missing = citations.flatMap(({ file, titles }) => {
    const source = read(`test/${file}`);
    return titles.filter((title) => !source.includes(title)).map((title) => `${file}: ${title}`);
  });
  expect(missing).toEqual([]);
});

test("every hazard and every promise cites a test by its title", () => {
  const rows = read("docs/hazards.md").match(/^\| (?!Hazard |-).*/gm) ?? [];
  const promises = read("docs/promises.md").split(/^## /m).slice(1);
  expect(promises).toHaveLength(8);
  expect([...rows, ...promises].filter((it) => !citationsIn(it).some(({ titles }) => titles.length > 0))).toEqual([]);
});

import { expect, test } from "vitest";
import { read } from "./markdown.ts";

/** The numbered sections of a page, each beginning with its heading. */
const promisesIn = (path: string) =>
  read(path)
    .split(/^## /m)
    .filter((section) => /^\d/.test(section));

/** A file in backticks, then its titles in quotes. */
function citationsIn(text: string): { file: string; titles: string[] }[] {
  return [...text.matchAll(/`([\w/.-]+\.ts)`((?:,? "[^"]+")*)/g)].map(([, file = "", quoted = ""]) => ({
    file,
    titles: [...quoted.matchAll(/"([^"]+)"/g)].map(([, title = ""]) => title),
  }));
}

test.each(["hazards", "promises"])("every test that test/%s.md cites exists", (page) => {
  const citations = citationsIn(read(`test/${page}.md`));
  expect(citations).not.toEqual([]);
  const missing = citations.flatMap(({ file, titles }) => {
    const source = read(`test/${file}`);
    return titles.filter((title) => !source.includes(title)).map((title) => `${file}: ${title}`);
  });
  expect(missing).toEqual([]);
});

test("every hazard and every promise cites a test by its title", () => {
  const rows = read("test/hazards.md").match(/^\| (?!Hazard |-).*/gm) ?? [];
  const promises = promisesIn("test/promises.md");
  expect(promises).toHaveLength(8);
  expect([...rows, ...promises].filter((it) => !citationsIn(it).some(({ titles }) => titles.length > 0))).toEqual([]);
});

test("the promises that are tested are those that the manual makes", () => {
  const headingsIn = (path: string) => promisesIn(path).map((section) => section.split("\n")[0]);
  expect(headingsIn("test/promises.md")).toEqual(headingsIn("docs/guarantees.md"));
});

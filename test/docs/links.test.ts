import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { inRepository } from "../sandbox/repository.ts";
import { anchorsOf, markdownFiles, proseOf, read } from "./markdown.ts";

const PAGES = markdownFiles();
const exists = (path: string) => existsSync(inRepository(path));

function linksIn(page: string): string[] {
  const targets = proseOf(page).match(/(?<=\]\()[^)\s]+/g) ?? [];
  return targets.filter((target) => !/^[a-z]+:/.test(target));
}

function resolves(page: string, link: string): boolean {
  const [file, anchor] = link.split("#");
  const path = file ? join(dirname(page), file) : page;
  return exists(path) && (anchor === undefined || anchorsOf(path).includes(anchor));
}

test("every relative link and anchor in every Markdown file resolves", () => {
  expect(PAGES).toEqual(expect.arrayContaining(["README.md", "docs/concepts.md", "test/README.md"]));
  const links = PAGES.flatMap((page) => linksIn(page).map((link) => ({ page, link })));
  expect(links).not.toEqual([]);
  expect(links.filter(({ page, link }) => !resolves(page, link))).toEqual([]);
});

test("every source path that a page names exists, from the repository's root or from the page's folder", () => {
  const topFolders = "brokers|charts|cmd|common|crds|docs|kube|operator|plugin|pod-contract|replicator|test|verifier";
  const sourcePath = new RegExp(`(?<=\`)((${topFolders})/[\\w./-]*|\\w[\\w./-]*\\.ts)(?=\`)`, "g");
  const named = PAGES.flatMap((page) => (proseOf(page).match(sourcePath) ?? []).map((path) => ({ page, path })));
  expect(named).not.toEqual([]);
  expect(named.filter(({ page, path }) => !exists(path) && !exists(join(dirname(page), path)))).toEqual([]);
});

test("every page that the chart points to exists, with its anchor", () => {
  const chart = ["files/rules.yaml", "values.yaml", "templates/prometheusrule.yaml"];
  const links = chart.flatMap((file) => read(`charts/understudy/${file}`).match(/docs\/[\w-]+\.md(#\w+)?/g) ?? []);
  expect(links).not.toEqual([]);
  expect(links.filter((link) => !resolves("README.md", link))).toEqual([]);
});

test.each(["README.md", "docs/README.md"])("%s links to every page of the manual", (index) => {
  const linked = linksIn(index).map((link) => join(dirname(index), link));
  expect(markdownFiles("docs").filter((page) => page !== index && !linked.includes(page))).toEqual([]);
});

import { expect, test } from "vitest";
import { betweenNeighbours, cyclesIn, parseSource, reachableFrom, readSources } from "./source-graph.ts";

const DRIVERS = ["brokers/kafka", "brokers/narad", "brokers/pulsar", "brokers/s3"];

/** Lowest first. A folder imports from itself and from earlier rows: never from a later row, nor from its own. */
const LAYERS = [
  ["common"],
  ["crds", "brokers/api"],
  ["brokers/net", "brokers/records"],
  DRIVERS,
  ["brokers"], // The list of drivers
  ["kube", "pod-contract"],
  ["operator/decide/model"],
  ["operator/decide/credentials"],
  ["operator/decide/cluster"],
  ["operator/decide/link"],
  ["operator/decide/remote"],
  ["operator/decide/plan"],
  ["operator/observe"],
  ["operator/metrics", "operator/runtime"],
  ["operator", "replicator", "verifier", "plugin"],
  ["cmd"],
];

/** These do no I/O, and neither does anything that they import. */
const PURE = ["operator/decide", "pod-contract"];

/** What pure code may import from outside the repository: all of a module, or only the names listed. */
const PURE_MODULES: Record<string, "all" | string[]> = {
  zod: "all",
  "node:assert/strict": "all",
  "node:buffer": "all",
  "node:zlib": "all",
  "node:net": ["BlockList", "isIP"],
  "node:crypto": [
    "hash",
    "createHmac",
    "createPrivateKey",
    "createPublicKey",
    "KeyObject",
    "X509Certificate",
    "sign",
    "verify",
  ],
};

const FOLDERS = LAYERS.flat();
const sources = readSources(FOLDERS.filter((folder) => !folder.includes("/")));
const files = [...sources.values()];

const isIn = (path: string, ...folders: string[]) => folders.some((folder) => path.startsWith(`${folder}/`));
const folderOf = (path: string) => FOLDERS.filter((it) => isIn(path, it)).sort((a, b) => b.length - a.length)[0];
const layerOf = (path: string) => LAYERS.findIndex((row) => row.some((folder) => folder === folderOf(path)));

/** The imports of one file of the repository by another that `isForbidden` objects to. */
function importsWhere(isForbidden: (from: string, to: string) => boolean): string[] {
  return files.flatMap(({ path, imports }) =>
    imports
      .filter(({ target }) => target.endsWith(".ts") && isForbidden(path, target))
      .map(({ target }) => `${path} imports ${target}`),
  );
}

test("every folder of the table has source files, and they import nothing from outside the table", () => {
  expect(FOLDERS.filter((folder) => !files.some(({ path }) => folderOf(path) === folder))).toEqual([]);
  expect(importsWhere((_, to) => !sources.has(to))).toEqual([]);
});

test("imports run one way, so a link knows nothing of plans and no driver imports another", () => {
  expect(importsWhere((from, to) => folderOf(from) !== folderOf(to) && layerOf(to) >= layerOf(from))).toEqual([]);
});

test("no files import each other in a cycle, even for types", () => {
  expect(cyclesIn(sources)).toEqual([]);
});

test("no folders import each other in a cycle, at any depth", () => {
  expect(cyclesIn(betweenNeighbours(sources))).toEqual([]);
});

test("the replicator and the plugin import nothing of the operator, so pods meet it only in pod-contract", () => {
  expect(importsWhere((from, to) => isIn(to, "operator") && !isIn(from, "operator", "cmd"))).toEqual([]);
});

test("nothing outside brokers/ imports from a driver's folder", () => {
  expect(importsWhere((from, to) => isIn(to, ...DRIVERS) && !isIn(from, "brokers"))).toEqual([]);
});

test("decisions and the pod contract import nothing that does I/O, however indirectly", () => {
  const reached = reachableFrom(
    sources,
    files.filter(({ path }) => isIn(path, ...PURE)),
  );
  const impure = [...reached].flatMap(([{ imports }, chain]) =>
    imports
      .filter(({ target, names }) => {
        const allowed = PURE_MODULES[target];
        return !sources.has(target) && allowed !== "all" && !(allowed && names.every((name) => allowed.includes(name)));
      })
      .map(({ target }) => `${chain} -> ${target}`),
  );
  expect(impure).toEqual([]);
});

test("decisions and the pod contract use no clock, timer, chance or other global that reaches outside", () => {
  const outside =
    /\b(Date\.now\(|new Date\(\)|performance\.now\(|Math\.random\(|set(Timeout|Interval)\(|fetch\(|process\.|console\.)/;
  const withoutComments = (text: string) => text.replace(/^\s*(\/\/|\/?\*).*$/gm, "");
  const impure = files.filter(({ path, text }) => isIn(path, ...PURE) && outside.test(withoutComments(text)));
  expect(impure.map(({ path }) => path)).toEqual([]);
});

test("the check itself finds a cycle that runs through a type, a re-export and a dynamic import", () => {
  const cycle = [
    parseSource("x/a.ts", 'import type {\n  B,\n} from "../y/b.ts";'),
    parseSource("y/b.ts", 'export { c } from "./c.ts";'),
    parseSource("y/c.ts", 'const a = await import("../x/a.ts");'),
  ];
  expect(cyclesIn(new Map(cycle.map((file) => [file.path, file])))).toEqual(["x/a.ts -> y/b.ts -> y/c.ts -> x/a.ts"]);
});

// The build's last step: replaces dist/cmd/understudy.js with a bundle of the operator and the replicator. Loaded as
// separate modules, the two would bring in several hundred files that they never call, and every pod would pay for
// them in memory. Whatever is imported on demand stays in a chunk of its own.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { build, type Plugin } from "esbuild";
import { withSharedShapes } from "./spreads.ts";

const OUT_DIR = "dist/cmd";
const CHUNKS_DIR = "chunks";
/**
 * The dependencies of which only a part is used, and js-yaml, of which client-node needs another release than ours. The
 * others stay in node_modules.
 */
const BUNDLED = ["@platformatic/kafka", "@kubernetes/client-node", "zod", "js-yaml"];

const { dependencies }: { dependencies: Record<string, string> } = JSON.parse(readFileSync("package.json", "utf8"));

/** The Kafka library does not declare that its modules are free of side effects, so esbuild would keep them all. */
const dropUnusedKafkaModules: Plugin = {
  name: "drop-unused-kafka-modules",
  setup({ onResolve }) {
    onResolve({ filter: /^\./ }, ({ path, importer }) =>
      /@platformatic[\\/]kafka/.test(importer)
        ? { path: join(dirname(importer), path), sideEffects: false }
        : undefined,
    );
  },
};

/** By the end of its path, each module that is loaded and never used, with what stands in for it. */
const STAND_INS = {
  // The Kafka library checks its clients' options with Ajv, and the driver uses none of those clients.
  "ajv/dist/2020.js": "export class Ajv2020 { addKeyword() {} }",
  // client-node only reads kubeconfigs here. Its generated API, which takes 24 MiB, is for `makeApiClient`.
  "@kubernetes/client-node/dist/index.js": 'export { KubeConfig } from "./config.js";',
  "@kubernetes/client-node/dist/gen/index.js": "export let createConfiguration, ServerConfiguration;",
  // zod's messages in other languages.
  "zod/v4/locales/index.js": "",
};

const replaceUnusedModules: Plugin = {
  name: "replace-unused-modules",
  setup({ onLoad }) {
    for (const [path, contents] of Object.entries(STAND_INS))
      onLoad({ filter: new RegExp(`/node_modules/${path}$`) }, () => ({ contents }));
  },
};

rmSync(join(OUT_DIR, CHUNKS_DIR), { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ["cmd/understudy.ts"],
  outdir: OUT_DIR,
  chunkNames: `${CHUNKS_DIR}/[name]-[hash]`,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
  // This form has its WebAssembly inline, where the usual one reads a file beside itself.
  alias: { "@platformatic/wasm-utils": "@platformatic/wasm-utils/bundled" },
  // The bundled CommonJS modules require Node's own.
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  plugins: [dropUnusedKafkaModules, replaceUnusedModules],
  // V8 keeps the source in memory, at two bytes a character if one comment is not ASCII. Names stay, for stack traces.
  minifyWhitespace: true,
  lineLimit: 120,
  logLevel: "warning",
  metafile: true,
});
for (const file of Object.keys(metafile.outputs)) writeFileSync(file, withSharedShapes(readFileSync(file, "utf8")));

import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { build, type Plugin } from "esbuild";

/** One edit of the product's source, made only in the bundle. */
export interface Mutation {
  file: string;
  find: string;
  replace: string;
}

/** ES modules whose default export is used, which `require` would not give. */
const BUNDLED = ["p-limit", "yocto-queue"];

const pathOf = (file: string): string => fileURLToPath(new URL(`../../${file}`, import.meta.url));

function mutating({ file, find, replace }: Mutation, source: string): Plugin {
  if (source.split(find).length !== 2)
    throw new Error(`${file} must hold this once, or the mutation is stale: ${find}`);
  const contents = source.replace(find, () => replace);
  return {
    name: "mutation",
    setup: ({ onLoad }) =>
      onLoad({ filter: /\.ts$/ }, ({ path }) => (path === pathOf(file) ? { contents, loader: "ts" } : null)),
  };
}

/** The transforms of vitest and tsx slow this code severalfold, so it runs as one plain script. */
export async function bundle(mutation?: Mutation): Promise<string> {
  const { resolve } = createRequire(import.meta.url);
  const packages: Plugin = {
    name: "packages",
    setup: ({ onResolve }) =>
      onResolve({ filter: /^[^./]/ }, ({ path }) =>
        BUNDLED.includes(path) ? null : { path: resolve(path), external: true },
      ),
  };
  const { outputFiles } = await build({
    entryPoints: [pathOf("test/simulation/worker.ts")],
    bundle: true,
    write: false,
    platform: "node",
    target: "node20",
    // It serves only to find packages.
    define: { "import.meta.url": JSON.stringify(import.meta.url) },
    // V8 gives each result of a spread a hidden class of its own, which slows everything that reads it.
    supported: { "object-rest-spread": false },
    plugins: [packages, ...(mutation ? [mutating(mutation, await readFile(pathOf(mutation.file), "utf8"))] : [])],
  });
  return (outputFiles[0]?.text ?? "").replace(/\b__spread(Values|Props)\(/g, "Object.assign(");
}

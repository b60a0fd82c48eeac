import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { build, type Plugin } from "esbuild";
import { mapValues, range, sum } from "../../common/collections.ts";
import type { Outcome, Share } from "./worker.ts";

/** One edit of the product's source, made only in the bundle. */
export interface Mutation {
  file: string;
  find: string;
  replace: string;
}

export interface RunOptions extends Omit<Share, "stride"> {
  workers: number;
  mutation?: Mutation;
}

export interface Report extends Outcome {
  cpuMs: number;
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

export async function run({ workers, mutation, ...share }: RunOptions): Promise<Report> {
  const { first, last } = share;
  const script = await bundle(mutation);
  const before = process.cpuUsage();
  const stride = Math.min(workers, last - first + 1);
  const shares = range(0, stride).map((index): Share => ({ ...share, first: first + index, stride }));
  const outcomes = await Promise.all(
    shares.map(async (workerData): Promise<Outcome> => {
      // Nearly all that a decision allocates dies young.
      const resourceLimits = { maxYoungGenerationSizeMb: 192 };
      const [outcome] = await once(
        new Worker(script, { eval: true, execArgv: [], workerData, resourceLimits }),
        "message",
      );
      return outcome;
    }),
  );
  const { user, system } = process.cpuUsage(before);
  return {
    seeds: sum(outcomes.map(({ seeds }) => seeds)),
    steps: sum(outcomes.map(({ steps }) => steps)),
    occurred: mapValues(outcomes[0]?.occurred ?? {}, (_, name) =>
      sum(outcomes.map(({ occurred }) => occurred[name] ?? 0)),
    ),
    failures: outcomes.flatMap(({ failures }) => failures).sort((left, right) => left.seed - right.seed),
    transcript: first === last ? outcomes[0]?.transcript : undefined,
    cpuMs: (user + system) / 1000,
  };
}

export function describeFailures({ failures }: Report): string {
  const lines = failures.map(({ seed, promise, why }) => `Seed ${seed} breaks "${promise}": ${why}`);
  const replay = failures[0] ? [`To play it again: npm run simulate -- --seeds ${failures[0].seed}`] : [];
  return [...lines, ...replay].join("\n");
}

export function describeRun({ seeds, steps, occurred, failures, cpuMs }: Report): string {
  const counts = Object.entries(occurred).map(([name, count]) => `${String(count).padStart(8)}  ${name}`);
  const total = `${seeds} seeds, ${steps} steps, ${failures.length} failed, ${(cpuMs / seeds).toFixed(1)} ms of CPU a seed`;
  return [...(seeds > 1 ? ["   Seeds  in which it occurred", ...counts] : []), total].join("\n");
}

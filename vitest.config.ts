import { readdirSync, readFileSync } from "node:fs";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";
import { inRepository } from "./test/sandbox/repository.ts";
import { type Tier, tierOf } from "./test/support/tiers.ts";

// The first run installs the tools.
const PATIENT = { testTimeout: 600_000, hookTimeout: 900_000 };

/** How test files are run, in the order in which they are run. */
const SETUPS = {
  // They share their modules, since loading the drivers for each file would take longer than its tests.
  unit: { isolate: false, testTimeout: 120_000, maxWorkers: 3 },
  // A module cannot be replaced once another file has loaded it.
  mocked: { testTimeout: 120_000, maxWorkers: 3 },
  // Most of them wait more than they work.
  components: { ...PATIENT, globalSetup: ["test/sandbox/kafka/shared.ts"], maxWorkers: 4 },
  // A sandbox, a pair of Pulsar clusters or the simulation keeps two cores busy.
  sharedSandbox: { ...PATIENT, globalSetup: ["test/e2e/logs.ts"], isolate: false, maxWorkers: 1 },
  alone: { ...PATIENT, maxWorkers: 1 },
} satisfies Record<string, TestProjectInlineConfiguration["test"]>;

function setupOf(file: string): keyof typeof SETUPS {
  if (tierOf(file) === "quick" || file.startsWith("failover/"))
    return readFileSync(inRepository(`test/${file}`), "utf8").includes("vi.mock(") ? "mocked" : "unit";
  if (file.startsWith("e2e/kafka/")) return "sharedSandbox";
  return /^(e2e|pulsar|simulation)\//.test(file) ? "alone" : "components";
}

const FILES = readdirSync(inRepository("test"), { recursive: true, encoding: "utf8" }).filter((file) =>
  file.endsWith(".test.ts"),
);

const projects = (["quick", "main", "full"] satisfies Tier[])
  .flatMap((tier) =>
    Object.entries(SETUPS).map(([setup, options]) => ({
      ...options,
      name: `${tier}:${setup}`,
      include: FILES.filter((file) => tierOf(file) === tier && setupOf(file) === setup).map((file) => `test/${file}`),
    })),
  )
  .filter(({ include }) => include.length > 0)
  .map((project, groupOrder) => ({ test: { ...project, sequence: { groupOrder } } }));

// The verbose reporter lists every skipped test with its reason.
export default defineConfig({ test: { reporters: ["verbose"], projects } });

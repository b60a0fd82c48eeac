import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { narrator } from "../demo/narrator.ts";
import { reportPath } from "../demo/report-file.ts";
import type { BenchContext, Benchmark, Figures, Target } from "./benchmark.ts";

/** Each is `<name>/bench.ts`. */
const NAMES = ["kafka", "latency", "wan", "narad", "fleet", "fleet-1000", "partitions", "backlog", "replicas"];
const USAGE = `Usage: npm run bench -- [${NAMES.join("|")}]... [--variant NAME,...] [--alone] [--quick] [--report FILE]`;

function readArguments(): { names: string[]; reportFile?: string } & Pick<BenchContext, "quick" | "only" | "alone"> {
  try {
    const [text, flag] = [{ type: "string" }, { type: "boolean" }] as const;
    const options = { report: text, variant: text, alone: flag, quick: flag, help: flag };
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    if (values.help) {
      console.log(USAGE);
      process.exit(0);
    }
    const unknown = positionals.find((name) => !NAMES.includes(name));
    if (unknown) throw new Error(`There is no benchmark "${unknown}".`);
    const reportFile = reportPath(values.report);
    const { quick = false, variant, alone } = values;
    return { names: positionals.length > 0 ? positionals : NAMES, quick, only: variant?.split(","), alone, reportFile };
  } catch (error) {
    console.error(`${(error as Error).message}\n${USAGE}`);
    process.exit(2);
  }
}

function verdict(value: number, { atLeast = -Infinity, atMost = Infinity }: Target): string {
  const bounds = [atLeast > -Infinity && `at least ${atLeast}`, atMost < Infinity && `at most ${atMost}`];
  return `${value >= atLeast && value <= atMost ? "meets" : "MISSES"} ${bounds.filter(Boolean).join(" and ")}`;
}

function format(figures: Figures, targets: Target[]): string {
  const width = Math.max(...Object.keys(figures).map(({ length }) => length));
  const lines = Object.entries(figures).map(([name, value]) => {
    const target = targets.find(({ figure }) => figure === name);
    const shown = String(Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(4))).padStart(10);
    return `  ${name.padEnd(width)}${shown}  ${target ? verdict(value, target) : ""}`.trimEnd();
  });
  return lines.join("\n");
}

const { names, quick, only, alone, reportFile } = readArguments();
const narrate = narrator();
const report: Figures = {};
const load = loadavg()[0]?.toFixed(1);
narrate(`${availableParallelism()} cores (${cpus()[0]?.model}), Node ${process.version}, load ${load}`);
if (quick) narrate("A quick run: its figures mean nothing, so no target is shown");

for (const name of names) {
  const { benchmark }: { benchmark: Benchmark } = await import(`./${name}/bench.ts`);
  const { variants = [] } = benchmark;
  const variant = only?.find((it) => !variants.includes(it));
  if (variant !== undefined) {
    console.error(`${name} has no variant "${variant}". Its variants are: ${variants.join(", ") || "none"}.`);
    process.exit(2);
  }
  const dir = mkdtempSync(join(tmpdir(), `understudy-bench-${name}-`));
  try {
    const figures = await benchmark.run({ dir, quick, only, alone, narrate: (line) => narrate(`${name}: ${line}`) });
    narrate(`${name}:\n${format(figures, quick ? [] : benchmark.targets)}`);
    Object.assign(report, figures);
    rmSync(dir, { recursive: true, force: true });
  } catch (error) {
    process.exitCode = 1;
    console.error(`${name} failed: ${(error as Error).stack}\nIts logs are kept in ${dir}`);
  }
  if (reportFile) writeFileSync(reportFile, `${JSON.stringify(report, null, 2)}\n`);
}

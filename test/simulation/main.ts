import { parseArgs } from "node:util";
import { DURATION_PATTERN, parseDuration } from "../../common/duration.ts";
import { describeFailures, describeRun, type RunOptions, run } from "./run.ts";

const USAGE = "Usage: npm run simulate -- [--world real|model] [--seeds FIRST[-LAST]] [--workers N] [--for DURATION]";

function readArguments(): RunOptions {
  try {
    const { values } = parseArgs({
      options: {
        seeds: { type: "string", default: "1-2000" },
        world: { type: "string", default: "model" },
        workers: { type: "string", default: "1" },
        for: { type: "string", default: "365d" },
        help: { type: "boolean" },
      },
    });
    if (values.help) {
      console.log(USAGE);
      process.exit(0);
    }
    const [, from, to = from] = /^(\d+)(?:-(\d+))?$/.exec(values.seeds) ?? [];
    const [first, last, workers] = [Number(from), Number(to), Number(values.workers)];
    const forMs = DURATION_PATTERN.test(values.for) ? parseDuration(values.for) : 0;
    if (!(first <= last)) throw new Error("--seeds takes a number, or a rising range such as 1-2000.");
    if (!(Number.isInteger(workers) && workers > 0)) throw new Error("--workers takes a whole number above 0.");
    if (forMs <= 0) throw new Error("--for takes a duration such as 30m.");
    const { world } = values;
    if (world !== "real" && world !== "model") throw new Error("--world takes real or model.");
    return { world, first, last, workers, untilMs: Date.now() + forMs, mostFailures: 200 };
  } catch (error) {
    console.error(`${(error as Error).message}\n${USAGE}`);
    process.exit(2);
  }
}

const report = await run(readArguments());
console.log([describeFailures(report), describeRun(report)].filter(Boolean).join("\n\n"));
process.exitCode = report.failures.length > 0 ? 1 : 0;

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { DURATION_PATTERN, parseDuration } from "../../common/duration.ts";
import { CASES, type CaseName } from "./cases.ts";
import type { Played } from "./history.ts";
import { describeBreach, describeRun, type RunOptions, run } from "./run.ts";
import { DRIVERS } from "./world/broker.ts";

const USAGE =
  "Usage: npm run simulate -- [--seeds FIRST[-LAST]] [--workers N] [--for DURATION] [--driver kafka|narad] [--case WORDS] [--transcripts FOLDER]";

function caseWith(words: string): CaseName {
  const [only, ...others] = (Object.keys(CASES) as CaseName[]).filter((name) => name.includes(words));
  if (!only || others.length > 0) throw new Error("--case takes words that are in the name of exactly one case.");
  return only;
}

function readArguments(): RunOptions & { transcripts: string | undefined } {
  try {
    const { values } = parseArgs({
      options: {
        seeds: { type: "string", default: "1-60" },
        workers: { type: "string", default: "1" },
        for: { type: "string", default: "365d" },
        driver: { type: "string" },
        case: { type: "string" },
        transcripts: { type: "string" },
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
    const driver = DRIVERS.find((it) => it === values.driver);
    if (driver !== values.driver) throw new Error(`--driver takes ${DRIVERS.join(" or ")}.`);
    const [scripted, { transcripts }] = [values.case === undefined ? undefined : caseWith(values.case), values];
    return { first, last, workers, untilMs: Date.now() + forMs, mostFailures: 200, driver, scripted, transcripts };
  } catch (error) {
    console.error(`${(error as Error).message}\n${USAGE}`);
    process.exit(2);
  }
}

const { transcripts, ...options } = readArguments();
if (transcripts) mkdirSync(transcripts, { recursive: true });

function onPlayed(seed: number, { breach, transcript }: Played): void {
  if (options.first === options.last) console.log(transcript);
  if (seed % 100 === 0) console.error(`Seed ${seed} has been played.`);
  if (!breach) return;
  console.log(describeBreach(seed, breach));
  if (transcripts) writeFileSync(join(transcripts, `${seed}.txt`), `${transcript}\n${breach.why}\n`);
}

const report = await run({ ...options, onPlayed });
console.log(describeRun(report));
process.exitCode = report.failures.length > 0 ? 1 : 0;

import { parseArgs } from "node:util";
import { DEFAULT_DRIVER, DRIVER_NAMES } from "../sandbox/drivers.ts";
import { reportPath } from "./report-file.ts";

export interface Arguments {
  driver: string;
  reportFile?: string;
}

/** Refuses bad arguments now, not minutes into the run. `minimums` names the whole numbers that the script requires. */
export function readArguments<Name extends string = never>(
  script: string,
  minimums = {} as Record<Name, number>,
  drivers = DRIVER_NAMES,
): Arguments & Record<Name, number> {
  const names = Object.keys(minimums) as Name[];
  const required = names.map((name) => `--${name} N `).join("");
  const usage = `Usage: npm run ${script} -- ${required}[--driver ${drivers.join("|")}] [--report FILE]`;
  try {
    const { values } = parseArgs({
      options: {
        ...Object.fromEntries(names.map((name) => [name, { type: "string" } as const])),
        driver: { type: "string", default: DEFAULT_DRIVER },
        report: { type: "string" },
        help: { type: "boolean" },
      },
    });
    if (values.help) {
      console.log(usage);
      process.exit(0);
    }
    const given: Record<string, unknown> = values;
    const numbers = names.map((name) => [name, wholeNumber(name, given[name], minimums[name])]);
    if (!drivers.includes(values.driver))
      throw new Error(`Unknown driver "${values.driver}". The sandbox knows: ${drivers.join(", ")}.`);
    const reportFile = reportPath(values.report);
    return { ...Object.fromEntries(numbers), driver: values.driver, reportFile };
  } catch (error) {
    console.error(`${(error as Error).message}\n${usage}`);
    process.exit(2);
  }
}

function wholeNumber(name: string, given: unknown, minimum: number): number {
  if (/^\d{1,15}$/.test(String(given)) && Number(given) >= minimum) return Number(given);
  throw new Error(`--${name} needs a whole number, at least ${minimum}.`);
}

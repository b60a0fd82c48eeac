import type { Command } from "./command.ts";
import { CONNECTION, type Flags } from "./flags.ts";
import { table } from "./terminal.ts";

export function overview(commands: Command[]): string[] {
  return [
    "Usage: kubectl understudy COMMAND [NAME] [flags]",
    "",
    ...table(
      commands.map(({ name, summary }) => [name, summary]),
      "  ",
    ),
    "",
    "NAME may be left out when there is only one. Every command has --help.",
    "In a disaster: kubectl understudy status, then kubectl understudy failover --force.",
    "",
    "Exit codes: 0 done or healthy, 1 error, 2 wrong usage, 3 unhealthy or failed, 4 refused with nothing changed,",
    "5 still going at --timeout, 130 interrupted.",
  ];
}

export function helpOf({ name, argument, summary, details, flags }: Command): string[] {
  return [
    `Usage: kubectl understudy ${name} [${argument}] [flags]`,
    "",
    `${summary}.`,
    ...details,
    "",
    "Flags:",
    ...flagLines(flags),
    "",
    "Connection:",
    ...flagLines(CONNECTION),
  ];
}

function flagLines(flags: Flags): string[] {
  const rows = Object.entries(flags).map(([name, { short, value, help }]) => [
    `${short ? `-${short},` : "   "} --${name} ${value ?? ""}`,
    help,
  ]);
  return table(rows, "  ");
}

import { Command as Commander, Option } from "commander";
import type { Command } from "./command.ts";
import { Failure } from "./exit.ts";
import { CONNECTION, type Flag, type Flags } from "./flags.ts";

const HELP: Flags = { help: { type: "boolean", short: "h", help: "Show this help" } };

const FOOTER = `
NAME may be left out when there is only one. Every command has --help.
In a disaster: kubectl understudy status, then kubectl understudy failover --force.

Exit codes: 0 done or healthy, 1 error, 2 wrong usage, 3 unhealthy or failed, 4 refused with nothing changed,
5 still going at --timeout, 6 could not be compared or read, 130 interrupted.`;

type FlagValues = Parameters<Command["run"]>[1];

/** What a command line asks for: a help text, or a command with its argument and flags. */
export type Invocation = { help: string } | { command: Command; name: string | undefined; flags: FlagValues };

/**
 * Parses a command line with commander, or throws a usage Failure. kubectl takes flags in any position, and commander
 * does so only for those of the root command. So the root declares, hidden, the flags of every command, and a command
 * declares its own for its help.
 */
export function parseCommandLine(commands: Command[], args: string[]): Invocation {
  // `init --topics` takes a value and `status --topics` takes none, so the command that is named decides.
  const named = commands.filter(({ name }) => args.includes(name));
  const allFlags: Flags = Object.assign({}, ...[...commands, ...named].map(({ flags }) => flags), CONNECTION, HELP);
  const root = commandTree(commands);
  for (const option of optionsOf(allFlags)) root.addOption(option.hideHelp());

  let chosen = root;
  for (const node of [root, ...descendants(root)]) {
    node.action(() => {
      chosen = node;
    });
  }
  const words = args.flatMap((arg) => normalized(arg, allFlags));
  // commander takes whatever follows a flag for its value, so `--reason --dry-run` would make the move a real one.
  let lacksValue: string | undefined;
  for (const flag of Object.keys(allFlags)) {
    root.on(`option:${flag}`, (value: string | undefined) => {
      if (value !== undefined && /^-./.test(value) && words.includes(value)) lacksValue ??= flag;
    });
  }
  root.parse(words, { from: "user" });

  const { help, ...flags } = givenFlags(root, allFlags);
  const command = commands.find(({ name }) => name === wordsOf(chosen));
  if (!command) {
    const [first, ...rest] = chosen.args;
    if (chosen === root && first === "help") return parseCommandLine(commands, [...rest, "--help"]);
    if (chosen === root ? first === undefined : help) return { help: chosen.helpInformation() + FOOTER };
    const choices = listedCommands(chosen).map(wordsOf).join(", ");
    throw new Failure("usage", `There is no command "${root.args.join(" ")}". Choose from: ${choices}.`);
  }
  if (help) return { help: chosen.helpInformation().trimEnd() };

  const unknown = Object.keys(flags).find((flag) => !(flag in command.flags || flag in CONNECTION));
  if (unknown) throw usageFailure(chosen, `unknown option '--${unknown}'`);
  if (lacksValue) {
    const cure = `Write one that begins with a dash as --${lacksValue}=VALUE`;
    throw usageFailure(chosen, `--${lacksValue} needs a value. ${cure}`);
  }
  const [name, ...excess] = chosen.args;
  if (excess.length > 0) throw usageFailure(chosen, `Name at most one ${command.argument}`);
  return { command, name, flags: flags as FlagValues };
}

/** The commands, under their groups. A group such as `stranded` may be a command itself. */
function commandTree(commands: Command[]): Commander {
  // Subcommands inherit these settings.
  const root = new Commander("kubectl understudy")
    .helpOption(false)
    .allowExcessArguments()
    .configureOutput({ outputError: () => undefined })
    .configureHelp({ helpWidth: 120, visibleCommands: listedCommands, subcommandTerm: wordsOf });
  const child = (parent: Commander, word: string): Commander =>
    parent.commands.find((it) => it.name() === word) ?? parent.command(word).usage("COMMAND [NAME] [flags]");

  for (const { name, argument, summary, details, flags } of commands) {
    const node = name.split(" ").reduce(child, root);
    node.usage(`[${argument}] [flags]`).summary(summary);
    node.description([`${summary}.`, ...details].join("\n"));
    for (const option of optionsOf({ ...flags, ...HELP })) node.addOption(option.helpGroup("Flags:"));
    for (const option of optionsOf(CONNECTION)) node.addOption(option.helpGroup("Connection:"));
  }
  for (const node of [root, ...descendants(root)]) {
    node.exitOverride(({ message }) => {
      throw usageFailure(node, message.replace(/^error: /, ""));
    });
  }
  return root.usage("COMMAND [NAME] [flags]");
}

function optionsOf(flags: Flags): Option[] {
  return Object.entries(flags).map(([name, flag]) => optionOf(name, flag));
}

function optionOf(name: string, { type, short, value, multiple, help }: Flag): Option {
  const names = short ? `-${short}, --${name}` : `--${name}`;
  const option = new Option(type === "string" ? `${names} <${value}>` : names, help);
  return multiple ? option.argParser((next, earlier: string[] = []) => [...earlier, next]) : option;
}

/** The flags on the command line, by their long names. commander keeps `--dry-run` as dryRun, and `--no-wait` as wait. */
function givenFlags(root: Commander, flags: Flags): Record<string, string | string[] | true> {
  const given = root.options.filter((option) => root.getOptionValueSource(option.attributeName()) === "cli");
  return Object.fromEntries(
    given.map((option) => {
      const isSwitch = flags[option.name()]?.type === "boolean";
      return [option.name(), isSwitch ? true : root.getOptionValue(option.attributeName())];
    }),
  );
}

function normalized(arg: string, flags: Flags): string[] {
  // kubectl takes -n=dr, where commander would keep the equals sign as part of the value.
  const short = /^(-[a-zA-Z])=(.*)$/.exec(arg);
  if (short) return short.slice(1);
  // commander's error quotes an unknown flag whole, and the value of a misspelt --token is a secret.
  const long = /^--([^=]+)=/.exec(arg)?.[1];
  return long && !Object.hasOwn(flags, long) ? [`--${long}`] : [arg];
}

function descendants(node: Commander): Commander[] {
  return node.commands.flatMap((child) => [child, ...descendants(child)]);
}

/** Every command below `node`, leaving out a group that is no command itself. */
function listedCommands(node: Commander): Commander[] {
  return descendants(node).filter((it) => it.summary() !== "");
}

/** The words that name a command, such as "drill pause". Empty for the root. */
function wordsOf(node: Commander): string {
  return node.parent ? `${wordsOf(node.parent)} ${node.name()}`.trim() : "";
}

function usageFailure(node: Commander, problem: string): Failure {
  return new Failure("usage", `${problem}. See kubectl understudy ${`${wordsOf(node)} --help`.trim()}.`);
}

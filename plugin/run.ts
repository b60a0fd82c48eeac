import { parseArgs } from "node:util";
import { messageOf, printable } from "../common/text.ts";
import type { Command } from "./command.ts";
import { COMMANDS } from "./commands/all.ts";
import { EXIT, type Exit, Failure } from "./exit.ts";
import { CONNECTION } from "./flags.ts";
import { helpOf, overview } from "./help.ts";
import type { Host } from "./session.ts";
import { paint } from "./terminal.ts";

const HELP = { help: { type: "boolean", short: "h" } } as const;

/** The whole program. Returns the exit code. */
export async function run(args: string[], host: Host): Promise<number> {
  try {
    return EXIT[await dispatch(args, host)];
  } catch (error) {
    const failure = error instanceof Failure ? error : undefined;
    const interrupted = host.stop.aborted && failure?.exit !== "interrupted";
    host.terminal.warn(`${paint("bad", "error:")} ${interrupted ? "Interrupted." : printable(messageOf(error), 4096)}`);
    return EXIT[interrupted ? "interrupted" : (failure?.exit ?? "error")];
  }
}

async function dispatch(args: string[], host: Host): Promise<Exit> {
  // Leniently at first, as the command decides which flags there are.
  const first = parseArgs({ args, options: { ...CONNECTION, ...HELP }, strict: false });
  const helpWord = first.positionals[0] === "help";
  const words = first.positionals.slice(helpWord ? 1 : 0);
  const wantsHelp = helpWord || first.values.help !== undefined;
  const found = COMMANDS.find(({ name }) => name.split(" ").every((word, index) => words[index] === word));
  if (!found) {
    const family = COMMANDS.filter(({ name }) => name.startsWith(`${words[0]} `));
    if (words.length === 0 || (wantsHelp && family.length > 0)) {
      host.terminal.print(...overview(family.length > 0 ? family : COMMANDS));
      return "ok";
    }
    const names = (family.length > 0 ? family : COMMANDS).map(({ name }) => name).join(", ");
    throw new Failure("usage", `There is no command "${words.join(" ")}". Choose from: ${names}.`);
  }
  if (wantsHelp) {
    host.terminal.print(...helpOf(found));
    return "ok";
  }
  const { name, flags } = parse(found, args);
  return found.run(name, flags, host);
}

function parse(found: Command, args: string[]): { name: string | undefined; flags: Parameters<Command["run"]>[1] } {
  try {
    const { values, positionals } = parseArgs({
      // kubectl takes -n=dr, where parseArgs would keep the sign.
      args: args.flatMap((arg) => /^(-[a-zA-Z])=(.*)$/.exec(arg)?.slice(1) ?? arg),
      options: { ...CONNECTION, ...found.flags },
      allowPositionals: true,
    });
    const [name, ...more] = positionals.slice(found.name.split(" ").length);
    if (more.length > 0) throw new Error(`Name at most one ${found.argument}`);
    return { name, flags: values as Parameters<Command["run"]>[1] };
  } catch (error) {
    const [problem] = messageOf(error).split(/\.(\s|$)/);
    throw new Failure("usage", `${problem}. See kubectl understudy ${found.name} --help.`);
  }
}

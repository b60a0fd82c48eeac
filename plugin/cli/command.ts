import type { Exit } from "./exit.ts";
import type { ConnectionFlags, Flags, Values } from "./flags.ts";
import type { Host } from "./host.ts";

/** One command of the plugin. To add one, write it in commands/ and list it in commands/all.ts. */
export interface Command<F extends Flags = Flags> {
  /** One word, or a group's word and its own, as in "drill pause". */
  name: string;
  /** What stands for the one optional argument in the help, such as PLAN. */
  argument: string;
  summary: string;
  /** The lines that follow the summary in the command's own help. */
  details: string[];
  /** Every command also takes the connection flags. */
  flags: F;
  run(name: string | undefined, flags: Values<F> & ConnectionFlags, host: Host): Promise<Exit>;
}

/** Gives `run` the exact types of the command's own flags. */
export function command<const F extends Flags>(definition: Command<F>): Command {
  return definition as Command;
}

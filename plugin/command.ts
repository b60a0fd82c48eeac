import type { Exit } from "./exit.ts";
import type { ConnectionFlags, Flags, Values } from "./flags.ts";
import type { Host } from "./session.ts";

export interface Command<F extends Flags = Flags> {
  name: string;
  /** What the one optional argument names. */
  argument: string;
  summary: string;
  details: string[];
  flags: F;
  run(name: string | undefined, flags: Values<F> & ConnectionFlags, host: Host): Promise<Exit>;
}

/** Types a command's flags for its own `run`. */
export function command<const F extends Flags>(definition: Command<F>): Command {
  return definition as Command;
}

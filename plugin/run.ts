import { messageOf, printable } from "../common/text.ts";
import { EXIT, Failure } from "./cli/exit.ts";
import type { Host } from "./cli/host.ts";
import { parseCommandLine } from "./cli/parser.ts";
import { paint } from "./cli/terminal.ts";
import { MAX_TEXT_LENGTH } from "./cluster/api.ts";
import { COMMANDS } from "./commands/all.ts";

/**
 * The whole of `kubectl understudy`; returns the exit code. The plugin only reads and edits Kubernetes resources, and
 * the operator does the work. A command in commands/ parses with cli/, reads and edits through cluster/, decides with
 * the pure functions in model/, and prints what render/ gives it.
 */
export async function run(args: string[], host: Host): Promise<number> {
  // A command's connections close when its stop signal aborts, so the signal also aborts once the command is over.
  const finished = new AbortController();
  const stop = AbortSignal.any([host.stop, finished.signal]);
  try {
    const invocation = parseCommandLine(COMMANDS, args);
    if ("help" in invocation) {
      host.terminal.print(invocation.help);
      return EXIT.ok;
    }
    const { command, name, flags } = invocation;
    return EXIT[await command.run(name, flags, { ...host, stop })];
  } catch (error) {
    const { exit, message } = failureOf(error, host.stop.aborted);
    host.terminal.warn(`${paint("bad", "error:")} ${printable(message, MAX_TEXT_LENGTH)}`);
    return EXIT[exit];
  } finally {
    finished.abort();
  }
}

/** An interruption makes requests fail, and their errors would only mislead. */
function failureOf(error: unknown, interrupted: boolean): Failure {
  const failure = error instanceof Failure ? error : new Failure("error", messageOf(error));
  return interrupted && failure.exit !== "interrupted" ? new Failure("interrupted", "Interrupted.") : failure;
}

import { sleepUnlessStopped } from "../../common/sleep.ts";
import { Failure } from "./exit.ts";
import type { Terminal } from "./terminal.ts";

/** All that the plugin takes from its process. Tests pass their own. */
export interface Host {
  terminal: Terminal;
  env: NodeJS.ProcessEnv;
  /** Aborted by SIGINT or SIGTERM. */
  stop: AbortSignal;
  /** The interval between two reads of a resource that is being waited for. */
  pollMs: number;
}

/** Returns early on an interruption. */
export function sleep({ stop }: Host, ms: number): Promise<void> {
  return sleepUnlessStopped(ms, stop);
}

/** Throws unless the user agrees. For an action that cannot be taken back, pass a `word` that must be typed in full. */
export async function confirm(host: Host, yes: boolean | undefined, question: string, word?: string): Promise<void> {
  if (yes) return;
  const { ask } = host.terminal;
  if (!ask) throw new Failure("refused", "There is no terminal to confirm on. Pass --yes. Nothing was changed.");
  const answer = (await ask(`${question} ${word ? `Type "${word}" to confirm:` : "[y/N]"} `, host.stop)).trim();
  const agreed = word ? answer === word : /^y(es)?$/i.test(answer);
  if (!agreed) throw new Failure("refused", "Not confirmed. Nothing was changed.");
}

import { sleepUnlessStopped } from "../common/sleep.ts";
import { printable } from "../common/text.ts";
import { Api } from "./cluster/api.ts";
import { Failure } from "./exit.ts";
import { CONNECTION, type ConnectionFlags, durationFlag } from "./flags.ts";
import type { Terminal } from "./terminal.ts";

/** What the program is given by its process. */
export interface Host {
  terminal: Terminal;
  env: NodeJS.ProcessEnv;
  stop: AbortSignal;
  pollMs: number;
}

export interface Session extends Host {
  api: Api;
  context: string;
  namespace: string;
  flags: ConnectionFlags;
}

export async function connect(flags: ConnectionFlags, host: Host): Promise<Session> {
  const timeoutMs = durationFlag("request-timeout", flags["request-timeout"] ?? "10s");
  // Imported on demand: the Kubernetes client is slow to load, and help and init have no use for it.
  const [{ chooseTarget }, { requestOptions }] = await Promise.all([
    import("./cluster/kubeconfig.ts"),
    import("./cluster/credentials.ts"),
  ]);
  const target = chooseTarget(flags, host.env);
  const { config, context, namespace, groups } = target;
  const api = new Api({
    server: config.getCurrentCluster()?.server ?? "",
    logIn: () => requestOptions(target, host.env, host.stop),
    groups,
    timeoutMs,
    stop: host.stop,
  });
  return { ...host, api, context: printable(context), namespace: printable(namespace), flags };
}

/** Returns early on an interruption. */
export function pause({ stop }: Host, ms: number): Promise<void> {
  return sleepUnlessStopped(ms, stop);
}

/** With `word`, only that is a yes: for what cannot be taken back. */
export async function confirm(host: Host, yes: boolean | undefined, question: string, word?: string): Promise<void> {
  if (yes) return;
  const { ask } = host.terminal;
  if (!ask) throw new Failure("refused", "There is no terminal to confirm on. Pass --yes. Nothing was changed.");
  const answer = (await ask(`${question} ${word ? `Type "${word}" to confirm:` : "[y/N]"} `, host.stop)).trim();
  const agreed = word ? answer === word : /^y(es)?$/i.test(answer);
  if (!agreed) throw new Failure("refused", "Not confirmed. Nothing was changed.");
}

/** A command to paste, aimed where this one was. The token is a secret, so it is left out. */
export function commandLine({ flags }: Pick<Session, "flags">, ...words: string[]): string {
  const names = Object.keys(CONNECTION) as (keyof ConnectionFlags)[];
  const aim = names
    .filter((name) => name !== "token")
    .flatMap((name) => [flags[name] || []].flat().flatMap((it) => (it === true ? `--${name}` : [`--${name}`, it])));
  const quoted = (word: string): string => (/^[\w@:./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return printable(["kubectl", "understudy", ...words, ...aim].map(quoted).join(" "));
}

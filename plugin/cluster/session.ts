import { printable } from "../../common/text.ts";
import { Failure } from "../cli/exit.ts";
import { CONNECTION, type ConnectionFlags, durationFlag } from "../cli/flags.ts";
import type { Host } from "../cli/host.ts";
import { Api, MAX_TEXT_LENGTH } from "./api.ts";

/** The name must not begin with `kubectl`: Flux reverts every field whose manager's name does. */
const FIELD_MANAGER = "understudy-plugin";

/** A command's connection to one Kubernetes cluster and namespace. */
export interface Session extends Host {
  api: Api;
  /** What messages call the Kubernetes cluster. */
  context: string;
  namespace: string;
  flags: ConnectionFlags;
}

/** Reads the kubeconfig. Nothing is sent, and no sign-in begins, until the first request. */
export async function connect(flags: ConnectionFlags, host: Host): Promise<Session> {
  const timeoutMs = durationFlag("request-timeout", flags["request-timeout"] ?? "10s");
  // The server's address is shown in messages, so it must contain no password.
  if (flags.server?.includes("@")) throw new Failure("usage", "--server takes no login. Pass --token.");
  // Imported on demand: the Kubernetes client is slow to load, and help and init have no use for it.
  const [{ KubeClient }, { chooseTarget }, { userLogin }] = await Promise.all([
    import("../../kube/client.ts"),
    import("../../kube/user-kubeconfig.ts"),
    import("../../kube/user-login.ts"),
  ]);
  host.stop.throwIfAborted();
  const target = chooseTarget(flags, host.env);
  const client = new KubeClient(target.config, timeoutMs, {
    login: userLogin(target, host.env, host.stop),
    fieldManager: FIELD_MANAGER,
    // --request-timeout covers connecting too.
    connectTimeoutMs: 0,
    maxErrorLength: MAX_TEXT_LENGTH,
  });
  host.stop.addEventListener("abort", () => client.close(), { once: true });
  const api = new Api(client, target.server);
  return { ...host, api, context: printable(target.context), namespace: printable(target.namespace), flags };
}

/** A command for the user to paste, with this command's connection flags. --token is a secret, so it is left out. */
export function commandLine({ flags }: Pick<Session, "flags">, ...words: string[]): string {
  const names = (Object.keys(CONNECTION) as (keyof ConnectionFlags)[]).filter((name) => name !== "token");
  const connection = names.flatMap((name) => {
    const value = flags[name];
    if (!value) return [];
    return value === true ? [`--${name}`] : [value].flat().flatMap((it) => [`--${name}`, it]);
  });
  return printable(["kubectl", "understudy", ...words, ...connection].map(shellQuoted).join(" "));
}

function shellQuoted(word: string): string {
  return /^[\w@:./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { type Cluster, KubeConfig, type User } from "@kubernetes/client-node";
import { loadAll } from "js-yaml";
import { messageOf } from "../../common/text.ts";
import { Failure } from "../exit.ts";
import type { ConnectionFlags } from "../flags.ts";

export interface Target {
  /** Holds only the chosen cluster and user. */
  config: KubeConfig;
  context: string;
  namespace: string;
  groups: string[];
  tokenFile?: string;
}

/** What kubectl reads of a user, and client-node drops. */
interface Extras {
  tokenFile?: string;
  "as-groups"?: string[];
}
type Login = User & Extras;

/**
 * Chooses as kubectl does: missing files are passed over, and the first file to set a name wins. client-node's own
 * merge takes the last file's current context, which would aim a failover at another cluster than kubectl shows.
 */
export function chooseTarget(flags: ConnectionFlags, env: NodeJS.ProcessEnv): Target {
  const listed = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(env.HOME ?? homedir(), ".kube", "config")];
  const files = (flags.kubeconfig ? [flags.kubeconfig] : listed.filter((path) => existsSync(path))).map(load);
  const serverless = files.length === 0 && !flags.server;
  if (serverless && env.KUBERNETES_SERVICE_HOST) {
    const inCluster = new KubeConfig();
    inCluster.loadFromCluster();
    files.push(inCluster);
  } else if (serverless) throw new Error("There is no kubeconfig. Set KUBECONFIG, or pass --kubeconfig.");

  function named<T extends { name: string }>(what: string, name: string, of: (file: KubeConfig) => T[]): T {
    const found = files.flatMap(of).find((it) => it.name === name);
    if (!found) throw new Error(`The kubeconfig has no ${what} "${name}".`);
    return found;
  }
  const contextName = flags.context ?? files.map((file) => file.currentContext).find(Boolean);
  const context = contextName ? named("context", contextName, (file) => file.contexts) : undefined;
  const clusterName = flags.cluster ?? context?.cluster;
  if (!clusterName && !flags.server) throw new Error("The kubeconfig has no current context. Pass --context.");
  const cluster = clusterWith(flags, clusterName ? named("cluster", clusterName, (file) => file.clusters) : undefined);
  const userName = flags.user ?? context?.user;
  const user = userWith(flags, userName ? named("user", userName, (file) => file.users) : { name: "anonymous" });

  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, user);
  return {
    config,
    context: flags.server || (flags.cluster ?? contextName ?? cluster.name),
    namespace: flags.namespace || context?.namespace || "default",
    groups: flags["as-group"] ?? user["as-groups"] ?? [],
    tokenFile: user.tokenFile,
  };
}

function clusterWith(flags: ConnectionFlags, cluster: Cluster | undefined): Cluster {
  // The address is shown in messages.
  if (flags.server?.includes("@")) throw new Failure("usage", "--server takes no login. Pass --token.");
  const address = flags.server || cluster?.server || "";
  const server = address.includes("://") ? address : `https://${address}`;
  const caFile = flags["certificate-authority"];
  const insecure = flags["insecure-skip-tls-verify"] || (!caFile && cluster?.skipTLSVerify);
  return {
    name: "server",
    ...cluster,
    ...(caFile && { caFile, caData: undefined }),
    server,
    tlsServerName: flags["tls-server-name"] ?? (flags.server ? undefined : cluster?.tlsServerName),
    // client-node refuses http, as `kubectl proxy` serves it, without this.
    skipTLSVerify: insecure || server.startsWith("http:"),
  };
}

function userWith(flags: ConnectionFlags, user: Login): Login {
  const { token, "client-certificate": certFile, "client-key": keyFile } = flags;
  return {
    ...user,
    ...((token || certFile) && { exec: undefined, authProvider: undefined }),
    ...(token && { token, tokenFile: undefined }),
    ...(certFile && { certFile, certData: undefined }),
    ...(keyFile && { keyFile, keyData: undefined }),
    impersonateUser: flags.as ?? user.impersonateUser,
  };
}

function load(path: string): KubeConfig {
  const file = new KubeConfig();
  try {
    const [raw] = loadAll(readFileSync(path, "utf8")) as ({ users?: { name: string; user?: Extras }[] } | undefined)[];
    if (!raw) return file;
    file.loadFromFile(resolve(path), { onInvalidEntry: "filter" });
    file.users = file.users.map((user): Login => {
      const { tokenFile, "as-groups": groups } = raw.users?.find(({ name }) => name === user.name)?.user ?? {};
      const command = user.exec?.command?.includes("/") && resolve(dirname(path), user.exec.command);
      return {
        ...user,
        ...(command && { exec: { ...user.exec, command } }),
        tokenFile: tokenFile && resolve(dirname(path), tokenFile),
        "as-groups": groups,
      };
    });
    return file;
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    throw new Error(`The kubeconfig ${path} cannot be read: ${messageOf(error).split("\n")[0]}`);
  }
}

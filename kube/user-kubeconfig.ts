import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { type Cluster, KubeConfig, type User } from "@kubernetes/client-node";
import { loadAll } from "js-yaml";
import { messageOf } from "../common/text.ts";

/** kubectl's flags that choose a cluster and a user, or override a part of either. */
export interface KubectlFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  cluster?: string;
  server?: string;
  "certificate-authority"?: string;
  "tls-server-name"?: string;
  "insecure-skip-tls-verify"?: boolean;
  user?: string;
  token?: string;
  "client-certificate"?: string;
  "client-key"?: string;
  as?: string;
  "as-group"?: string[];
}

/** The cluster, user and namespace that kubectl would use. */
export interface Target {
  /** Contains only the chosen cluster and user. */
  config: KubeConfig;
  server: string;
  /** What messages call the cluster: the context's name, unless a flag chose another cluster or server. */
  context: string;
  namespace: string;
  /** The groups to impersonate. */
  groups: string[];
  tokenFile?: string;
}

/** The fields of a kubeconfig's user that kubectl reads and client-node drops. */
interface DroppedFields {
  tokenFile?: string;
  "as-groups"?: string[];
}
type FullUser = User & DroppedFields;

/**
 * Reads a person's own kubeconfig as kubectl does: missing files are passed over, and the first file to set a name
 * wins. client-node's merge takes the last file's current context, which would aim a failover at another cluster than
 * kubectl shows. A kubeconfig from a Secret goes through `siteKubeconfig` instead, which allows far less.
 */
export function chooseTarget(flags: KubectlFlags, env: NodeJS.ProcessEnv): Target {
  const files = loadFiles(flags, env);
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
    server: cluster.server,
    context: flags.server || (flags.cluster ?? contextName ?? cluster.name),
    namespace: flags.namespace || context?.namespace || "default",
    groups: flags["as-group"] ?? user["as-groups"] ?? [],
    tokenFile: user.tokenFile,
  };
}

/** In order of precedence. With no file and no --server, a pod's service account stands in for a kubeconfig. */
function loadFiles(flags: KubectlFlags, env: NodeJS.ProcessEnv): KubeConfig[] {
  if (flags.kubeconfig) return [loadFile(flags.kubeconfig)];
  const paths = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(env.HOME ?? homedir(), ".kube", "config")];
  const files = paths.filter((path) => existsSync(path)).map(loadFile);
  if (files.length > 0 || flags.server) return files;
  if (!env.KUBERNETES_SERVICE_HOST) throw new Error("There is no kubeconfig. Set KUBECONFIG, or pass --kubeconfig.");
  const inCluster = new KubeConfig();
  inCluster.loadFromCluster();
  return [inCluster];
}

function clusterWith(flags: KubectlFlags, cluster: Cluster | undefined): Cluster {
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
    // Without skipTLSVerify, client-node refuses a plain HTTP server, such as `kubectl proxy`.
    skipTLSVerify: insecure || server.startsWith("http:"),
  };
}

function userWith(flags: KubectlFlags, user: FullUser): FullUser {
  const { token, "client-certificate": certFile, "client-key": keyFile } = flags;
  const chosen = { ...user, impersonateUser: flags.as ?? user.impersonateUser };
  if (token || certFile) Object.assign(chosen, { exec: undefined, authProvider: undefined });
  if (token) Object.assign(chosen, { token, tokenFile: undefined });
  if (certFile) Object.assign(chosen, { certFile, certData: undefined });
  if (keyFile) Object.assign(chosen, { keyFile, keyData: undefined });
  return chosen;
}

/** Paths in a kubeconfig are relative to the file. client-node resolves only those of certificates and keys. */
function loadFile(path: string): KubeConfig {
  const file = new KubeConfig();
  try {
    const [raw] = loadAll(readFileSync(path, "utf8")) as (
      | { users?: { name: string; user?: DroppedFields }[] }
      | undefined
    )[];
    if (!raw) return file;
    file.loadFromFile(resolve(path), { onInvalidEntry: "filter" });
    file.users = file.users.map((user): FullUser => {
      const { tokenFile, "as-groups": groups } = raw.users?.find(({ name }) => name === user.name)?.user ?? {};
      // A command without a slash is looked up in PATH.
      const isPath = user.exec?.command?.includes("/");
      return {
        ...user,
        exec: isPath ? { ...user.exec, command: resolve(dirname(path), user.exec.command) } : user.exec,
        tokenFile: tokenFile && resolve(dirname(path), tokenFile),
        "as-groups": groups,
      };
    });
    return file;
  } catch (error) {
    // After its first line, a YAML error quotes the file, which contains credentials.
    throw new Error(`The kubeconfig ${path} cannot be read: ${messageOf(error).split("\n")[0]}`);
  }
}

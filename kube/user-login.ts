import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { type Cluster, KubeConfig } from "@kubernetes/client-node";
import { tryParseJson } from "../common/json.ts";
import { required } from "../common/required.ts";
import { messageOf } from "../common/text.ts";
import { type Credentials, credentialsOf, type Login } from "./login.ts";
import type { Target } from "./user-kubeconfig.ts";

/** The `exec` section of a kubeconfig's user, which names a credential plugin. */
interface ExecConfig {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: string;
  provideClusterInfo?: boolean;
}

/** The `status` of the ExecCredential that a credential plugin prints. */
interface IssuedCredential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
}

/**
 * The login of a person at a terminal, as kubectl would make it. This login runs programs and reads files that the
 * kubeconfig names, so it is only for the person's own kubeconfig, and never for one from a Secret.
 */
export function userLogin(target: Target, env: NodeJS.ProcessEnv, stop: AbortSignal): Login {
  return { interactive: true, read: () => signIn(target, env, stop) };
}

async function signIn(target: Target, env: NodeJS.ProcessEnv, stop: AbortSignal): Promise<Credentials> {
  const { config, tokenFile, groups } = target;
  const cluster = required(config.clusters[0], "the chosen cluster");
  const { exec, ...user } = required(config.users[0], "the chosen user");
  const issued = exec ? await runCredentialPlugin(exec, cluster, env, stop) : {};
  const ownToken = tokenFile ? await readFile(tokenFile, "utf8") : user.token;

  const signedIn = new KubeConfig();
  signedIn.loadFromClusterAndUser(cluster, {
    ...user,
    token: ownToken || issued.token,
    certData: issued.clientCertificateData ? btoa(issued.clientCertificateData) : user.certData,
    keyData: issued.clientKeyData ? btoa(issued.clientKeyData) : user.keyData,
  });
  const { headers, tls } = await credentialsOf(signedIn);
  if (user.username)
    headers.Authorization ??= `Basic ${Buffer.from(`${user.username}:${user.password}`).toString("base64")}`;
  if (groups.length > 0) headers["Impersonate-Group"] = groups;
  return { headers, tls };
}

/**
 * client-node can run a credential plugin too, but it hides the plugin's prompts, such as a sign-in link, and does not
 * tell the plugin the protocol's version.
 */
async function runCredentialPlugin(
  exec: ExecConfig,
  cluster: Cluster,
  env: NodeJS.ProcessEnv,
  stop: AbortSignal,
): Promise<IssuedCredential> {
  const interactive = process.stdin.isTTY === true && exec.interactiveMode !== "Never";
  const clusterInfo = { server: cluster.server, "certificate-authority-data": cluster.caData };
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo : undefined };
  const child = spawn(exec.command, exec.args ?? [], {
    env: {
      ...env,
      ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec }),
    },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    signal: stop,
  });
  const failed = (why: string): Error => new Error(`The credential plugin ${exec.command} ${why}`);
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, "close")]).catch((error: unknown) => {
    throw failed(`could not be run: ${messageOf(error)}. ${exec.installHint ?? ""}`);
  });
  if (code !== 0) throw failed(`failed with exit code ${code}.`);
  const { status } = (tryParseJson(output) ?? {}) as { status?: IssuedCredential };
  if (!status?.token && !status?.clientCertificateData) throw failed("gave no credential.");
  return status;
}

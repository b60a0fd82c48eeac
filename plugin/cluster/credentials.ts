import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import { type Cluster, KubeConfig } from "@kubernetes/client-node";
import { tryParseJson } from "../../common/json.ts";
import { messageOf } from "../../common/text.ts";
import { Failure } from "../exit.ts";
import type { Target } from "./kubeconfig.ts";

interface Exec {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: string;
  provideClusterInfo?: boolean;
}

interface Issued {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
}

/** The agent and headers of a request, logging in first if the user has a credential plugin. */
export async function requestOptions(
  { config, tokenFile }: Target,
  env: NodeJS.ProcessEnv,
  stop: AbortSignal,
): Promise<RequestOptions> {
  const cluster = config.getCurrentCluster() as Cluster;
  const { exec, ...user } = config.getCurrentUser() ?? { name: "anonymous" };
  const issued = exec ? await runPlugin(exec, cluster, env, stop) : {};
  const token = tokenFile ? await readFile(tokenFile, "utf8") : user.token;
  const loggedIn = new KubeConfig();
  loggedIn.loadFromClusterAndUser(cluster, {
    ...user,
    ...(issued.token && { token: issued.token }),
    ...(issued.clientCertificateData && { certData: btoa(issued.clientCertificateData) }),
    ...(issued.clientKeyData && { keyData: btoa(issued.clientKeyData) }),
    ...(token && { token: token.trim() }),
  });
  const options: RequestOptions = { headers: {} };
  await loggedIn.applyToHTTPSOptions(options);
  return options;
}

/** client-node would hide the plugin's prompts, such as a sign-in link, and not tell it the protocol's version. */
async function runPlugin(exec: Exec, cluster: Cluster, env: NodeJS.ProcessEnv, stop: AbortSignal): Promise<Issued> {
  const interactive = process.stdin.isTTY === true && exec.interactiveMode !== "Never";
  const about = { server: cluster.server, "certificate-authority-data": cluster.caData };
  const spec = { interactive, cluster: exec.provideClusterInfo ? about : undefined };
  const child = spawn(exec.command, exec.args ?? [], {
    env: {
      ...env,
      ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec }),
    },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    signal: stop,
  });
  const failed = (why: string): Failure => new Failure("error", `The credential plugin ${exec.command} ${why}`);
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, "close")]).catch((error: unknown) => {
    throw failed(`could not be run: ${messageOf(error)}. ${exec.installHint ?? ""}`);
  });
  if (code !== 0) throw failed(`failed with exit code ${code}.`);
  const { status } = (tryParseJson(output) ?? {}) as { status?: Issued };
  if (!status?.token && !status?.clientCertificateData) throw failed("gave no credential.");
  return status;
}

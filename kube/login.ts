import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import type { KubeConfig } from "@kubernetes/client-node";
import { mapValues } from "../common/collections.ts";

/** What a request presents to the API server, and how the server's certificate is checked. */
export interface Credentials {
  headers: Record<string, string | string[]>;
  tls: Pick<RequestOptions, "ca" | "cert" | "key" | "servername" | "rejectUnauthorized">;
}

/** Where a KubeClient gets its credentials. The client calls `read` again when the server answers 401. */
export interface Login {
  read(): Promise<Credentials>;
  /**
   * True if `read` may wait for a person to sign in. That wait does not count against a request's deadline, and the
   * result is kept until the server refuses it. Any other login is read again every minute.
   */
  interactive: boolean;
}

/** The login of a program: the operator's service account, or the user in a site's kubeconfig. */
export function unattendedLogin(config: KubeConfig): Login {
  return { interactive: false, read: () => credentialsOf(config) };
}

/** The credentials of the kubeconfig's current context. */
export async function credentialsOf(config: KubeConfig): Promise<Credentials> {
  const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
  await config.applyToHTTPSOptions(options);
  const { headers, ca, cert, key, servername, rejectUnauthorized = true } = options;
  // client-node keeps a token file's contents for a minute, which would repeat a token that was just refused.
  const tokenFile: string | undefined = config.getCurrentUser()?.authProvider?.config?.tokenFile;
  if (tokenFile) headers.Authorization = `Bearer ${await readFile(tokenFile, "utf8")}`;
  return {
    // A token often comes with the line ending of the file that it was in.
    headers: mapValues(headers, (value) => String(value).trim()),
    tls: { ca, cert, key, servername, rejectUnauthorized },
  };
}

import { KubeConfig } from "@kubernetes/client-node";
import { load } from "js-yaml";
import { z } from "zod";
import type { Allowlist } from "../brokers/api/model/connection.ts";
import { BrokerError } from "../brokers/api/model/errors.ts";
import { ANYWHERE } from "../brokers/net/allowlist.ts";
import { siteRefusalOf } from "./allowlist.ts";

/**
 * Reads a site's kubeconfig, which comes from a user's Secret. The Secret's author is not trusted with the operator's
 * rights, so a kubeconfig that would make the operator run a program, read its own files or use a proxy is refused.
 */
export function siteKubeconfig(
  text: string,
  allowlist: Allowlist = ANYWHERE,
): { config: KubeConfig; namespace: string | undefined } {
  const parsed = parse(text);
  const raw = [...parsed.clusters.map(({ cluster }) => cluster), ...parsed.users.map(({ user }) => user)];
  const risky = RISKY_KEYS.filter((key) => raw.some((entry) => entry[key] != null));
  if (risky.length > 0) {
    throw new Error(
      `The kubeconfig uses ${risky.join(" and ")}. Give it a token or client certificate, and its CA, inline.`,
    );
  }
  const config = new KubeConfig();
  try {
    config.loadFromString(JSON.stringify(parsed));
  } catch {
    throw notAKubeconfig();
  }
  const context = config.getContextObject(config.getCurrentContext());
  const cluster = config.getCurrentCluster();
  if (!context || !cluster) throw new Error("The kubeconfig has no usable current-context. Set one.");
  // Without a user, client-node also leaves out the CA, and the error would be about a certificate.
  if (!config.getCurrentUser()) throw new Error("The kubeconfig's current-context names no user that it contains.");
  if (!URL.canParse(cluster.server))
    throw new Error("The kubeconfig's server is not a URL. Write it like https://api.example.com:6443.");
  const refusal = siteRefusalOf(allowlist, new URL(cluster.server), cluster.skipTLSVerify);
  if (refusal) throw new BrokerError("destinationRefused", refusal);
  return { config, namespace: context.namespace };
}

const RISKY_KEYS = [
  "exec",
  "auth-provider",
  "token-file",
  "tokenFile",
  "client-certificate",
  "client-key",
  "certificate-authority",
  "proxy-url",
];

const entry = z.record(z.string(), z.unknown());
const rawSchema = z.looseObject({
  clusters: z.array(z.looseObject({ cluster: entry })),
  users: z.array(z.looseObject({ user: entry })),
});

/** The text is parsed and checked before client-node gets it, because client-node reads a token file while loading. */
function parse(text: string): z.infer<typeof rawSchema> {
  try {
    return rawSchema.parse(load(text));
  } catch {
    throw notAKubeconfig();
  }
}

/** Stands in for a parser's error, whose message would quote the Secret. */
function notAKubeconfig(): Error {
  return new Error("The Secret does not contain a kubeconfig with clusters, users and contexts.");
}

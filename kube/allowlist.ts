import type { Allowlist } from "../brokers/api/model/connection.ts";
import { ANYWHERE, addressOfUrl, refusalOf } from "../brokers/net/allowlist.ts";

/**
 * Why a site's API server may not be dialled, or undefined if it may. The allowlist is for brokers, so a site need not
 * be on it. A site that is not on it must prove its name over TLS, which keeps a kubeconfig from aiming the operator at
 * a plain HTTP service.
 */
export function siteRefusalOf(allowlist: Allowlist, server: URL, skipsVerification: boolean): string | undefined {
  const address = addressOfUrl(server);
  const never = refusalOf(ANYWHERE, address);
  if (never || (server.protocol === "https:" && !skipsVerification)) return never;
  const unlisted = refusalOf(allowlist, address);
  return unlisted && `${unlisted} Or give the kubeconfig an https server and its CA, without insecure-skip-tls-verify.`;
}

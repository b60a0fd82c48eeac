import { splitList } from "../../common/text.ts";
import type { Address, Connection } from "../api/model/connection.ts";
import { addressOfUrl } from "./allowlist.ts";

/** A Cluster's endpoints as base URLs without a trailing slash. `example` is shown to someone who wrote a bad one. */
export function baseUrls({ endpoints, tls }: Pick<Connection, "endpoints" | "tls">, example: string): string[] {
  const scheme = tls.disabled ? "http:" : "https:";
  const urls = endpoints.flatMap(splitList).map((text) => baseUrl(text, scheme, "spec.endpoints", example));
  const misfit = urls.find((url) => !url.startsWith(scheme));
  if (misfit) {
    const cure = tls.disabled ? "remove spec.tls.disabled" : "set spec.tls.disabled to true";
    throw new Error(`${new URL(misfit).origin} does not match spec.tls. Use ${scheme}//, or ${cure}.`);
  }
  if (urls.length === 0) throw new Error(`spec.endpoints is blank. Write a URL such as ${example}.`);
  return urls;
}

export function baseUrl(text: string, defaultScheme: string, field: string, example: string): string {
  const full = text.includes("://") ? text : `${defaultScheme}//${text}`;
  // A URL with a login is refused first and never quoted back, because it may contain a password.
  if (full.includes("@")) throw new Error(`${field} holds a login. Put it in the Secret of spec.adminSecretRef.`);
  const url = URL.canParse(full) ? new URL(full) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.search || url.hash) {
    throw new Error(`${field} has an entry that is not a base URL. Write it like ${example}.`);
  }
  return url.href.replace(/\/+$/, "");
}

export function addressOf(url: string): Address {
  return addressOfUrl(new URL(url));
}

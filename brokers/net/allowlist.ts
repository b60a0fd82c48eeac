import { printable } from "../../common/text.ts";
import type { Address, Allowlist } from "../api/model/connection.ts";
import { isLinkLocal } from "./link-local.ts";

export const ANYWHERE: Allowlist = { hosts: [], ports: [] };

const LINK_LOCAL = "a link-local address, which is never dialled. Give it a routable address.";

/** Why the address may not be dialled, or undefined if it may. */
export function refusalOf({ hosts, ports }: Allowlist, { host, port }: Address): string | undefined {
  const plain = (name: string): string => name.toLowerCase().replace(/^\[|\]$|\.$/g, "");
  const matches = (allowed: string): boolean =>
    allowed.startsWith("*.") ? plain(host).endsWith(`.${plain(allowed.slice(2))}`) : plain(host) === plain(allowed);
  // The host is made printable, because a broker can advertise any text.
  const shown = printable(host, 253);
  if (isLinkLocal(host)) return `The host ${shown} is ${LINK_LOCAL}`;
  if (hosts.length > 0 && !hosts.some(matches)) {
    return `The host ${shown} is not among the operator's allowed hosts. Add it to the chart's allowedHosts.`;
  }
  if (ports.length > 0 && !ports.includes(port)) {
    return `The port ${port} of ${shown} is not among the operator's allowed ports. Add it to the chart's allowedPorts.`;
  }
  return undefined;
}

/**
 * Why a name that resolved to `addresses` may not be dialled. One bad address is enough, since a socket tries them all.
 */
export function resolvedRefusalOf(host: string, addresses: readonly string[]): string | undefined {
  const found = addresses.find((address) => isLinkLocal(address));
  return found && `The host ${printable(host, 253)} resolves to ${found}, ${LINK_LOCAL}`;
}

/** An IPv6 address as a socket takes it. A URL has it in brackets. */
export function withoutBrackets(host: string): string {
  return host.replace(/^\[|\]$/g, "");
}

export function addressOfUrl({ hostname, port, protocol }: Pick<URL, "hostname" | "port" | "protocol">): Address {
  return { host: hostname, port: Number(port || (protocol === "https:" ? 443 : 80)) };
}

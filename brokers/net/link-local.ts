import { BlockList, isIP } from "node:net";

/** The addresses at which clouds serve a node's credentials. An IPv4 rule also matches the IPv4-mapped form. */
const LINK_LOCAL = new BlockList();
LINK_LOCAL.addSubnet("169.254.0.0", 16, "ipv4");
LINK_LOCAL.addSubnet("fe80::", 10, "ipv6");
// EC2's IPv6 metadata service lies outside the range.
LINK_LOCAL.addAddress("fd00:ec2::254", "ipv6");

/** False for a host name, which is checked later by the addresses that it resolves to. */
export function isLinkLocal(host: string): boolean {
  const address = host.replace(/^\[|\]$|%.*/g, "");
  const family = isIP(address);
  return family !== 0 && LINK_LOCAL.check(address, family === 4 ? "ipv4" : "ipv6");
}

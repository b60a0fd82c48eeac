import type { Broker } from "./driver.ts";
import type { SandboxNode } from "./node/node.ts";
import type { TcpProxy } from "./proxy.ts";

export type RegionName = "a" | "b";

export const otherThan = (side: RegionName): RegionName => (side === "a" ? "b" : "a");

export interface Region extends Broker {
  /** Where the region's workloads run. */
  namespace: string;
}

export const NAMESPACES = { a: "shop", b: "dr" } as const;

export interface Faults {
  /** Loses a region: its proxies go silent and the Pods in its namespace freeze. */
  cut(region: RegionName): void;
  /** The region's proxies go silent, and its Pods run on. */
  blackHole(region: RegionName): void;
  /** The region's proxies reset and refuse connections, and its Pods run on. */
  refuse(region: RegionName): void;
  /** Undoes any of those three. */
  heal(region: RegionName): void;
  delay(region: RegionName, roundTripMs: number): void;
}

export function regionFaults(node: SandboxNode, proxies: Record<RegionName, TcpProxy[]>): Faults {
  const thaws = new Map<RegionName, () => void>();

  function proxiesOf(region: RegionName): TcpProxy[] {
    if (!Object.hasOwn(proxies, region)) throw new Error(`Unknown region "${region}". There are a and b.`);
    return proxies[region];
  }

  return {
    cut(region) {
      for (const proxy of proxiesOf(region)) proxy.cut();
      if (thaws.has(region)) return;
      thaws.set(
        region,
        node.freeze((pod) => pod.metadata?.namespace === NAMESPACES[region]),
      );
    },
    blackHole(region) {
      for (const proxy of proxiesOf(region)) proxy.cut();
    },
    refuse(region) {
      for (const proxy of proxiesOf(region)) proxy.refuse();
    },
    heal(region) {
      for (const proxy of proxiesOf(region)) proxy.heal();
      thaws.get(region)?.();
      thaws.delete(region);
    },
    delay(region, roundTripMs) {
      for (const proxy of proxiesOf(region)) proxy.delay(roundTripMs);
    },
  };
}

import { setTimeout as sleep } from "node:timers/promises";
import type { Mend, NodeFaults } from "../../driver.ts";
import { waitFor } from "../../process.ts";
import type { PulsarClient } from "../client.ts";
import type { Server } from "./server.ts";
import { type PulsarNode, type Servers, untilSessionEnds } from "./servers.ts";

const CHANGE_EVERY_MS = 4000;

type PulsarFaults = Required<Pick<NodeFaults, "killNode" | "killBookie" | "changeLeaders">>;

/** `client` goes through the proxy of the cluster `name`. */
export function pulsarNodeFaults(name: string, { nodes, startAll }: Servers, client: PulsarClient): PulsarFaults {
  let turn = 0;
  const after = (index: number): PulsarNode => nodes[(index + 1) % nodes.length] as PulsarNode;

  /** By node, the bundles of the applications' namespace that its broker owns. */
  function bundles(): Promise<string[][]> {
    const ownedBy = async ({ brokerId, client }: PulsarNode): Promise<string[]> => {
      const owned = await client.call<object>("GET", `brokers/${name}/${brokerId}/ownedNamespaces`);
      return Object.keys(owned).filter((it) => it.startsWith("public/default/"));
    };
    return waitFor("the brokers to list their bundles", () => Promise.all(nodes.map(ownedBy)));
  }

  async function kill(server: Server): Promise<Mend> {
    await server.kill();
    const mayStart = untilSessionEnds();
    return () => mayStart.then(startAll);
  }

  async function passOn(): Promise<void> {
    const moves = (await bundles()).flatMap((owned, index) =>
      owned.map((it) => client.call("PUT", `namespaces/${it}/unload?destinationBroker=${after(index).brokerId}`)),
    );
    const outcomes = await Promise.allSettled(moves);
    const failure = outcomes.find((it) => it.status === "rejected");
    if (failure && outcomes.every((it) => it.status === "rejected")) throw failure.reason;
  }

  return {
    /** Kills the broker that owns the most. */
    async killNode() {
      const counts = (await bundles()).map(({ length }) => length);
      return kill((nodes[counts.indexOf(Math.max(...counts))] as PulsarNode).broker);
    },

    killBookie: () => kill(after(turn++).bookie),

    async changeLeaders() {
      await passOn();
      const mending = new AbortController();
      const changing = (async () => {
        while (await sleep(CHANGE_EVERY_MS, true, { signal: mending.signal }).catch(() => false))
          await passOn().catch(() => undefined); // A bundle may still be on its way.
      })();
      return () => {
        mending.abort();
        return changing;
      };
    },
  };
}

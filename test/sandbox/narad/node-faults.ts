import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { unique } from "../../../common/collections.ts";
import type { NodeFaults } from "../driver.ts";
import { waitFor } from "../process.ts";
import type { NaradNode, NaradNodes } from "./nodes.ts";

/** Narad plans moves every 10 s, and clears up after them every 30 s. */
const PATIENCE_MS = 150_000;
const CONTROL = "understudy.control";

/** Each fault strikes the next node in turn. */
export function naradNodeFaults(cluster: NaradNodes): Required<Pick<NodeFaults, "killNode" | "movePartitions">> {
  const { nodes } = cluster;
  let turn = 0;
  const next = (): NaradNode => nodes[turn++ % nodes.length] as NaradNode;
  return {
    async killNode() {
      const spared = await waitFor("the topics' owners", () => soleOwners(nodes[0] as NaradNode));
      const node = nodes.map(() => next()).find(({ id }) => !spared.includes(id));
      if (!node) throw new Error("Each node has the whole of some topic, so none can be killed.");
      turn = nodes.indexOf(node) + 1;
      node.signal("SIGKILL");
      return async () => {
        await node.respawn();
        await cluster.untilWhole();
      };
    },

    async movePartitions() {
      const node = next();
      const { id, client } = node;
      const setDraining = (draining: boolean) =>
        waitFor(`${id} to take the order`, () => client.setDraining(id, draining).then(() => true));
      await waitFor("the progress journal to be padded", () => padJournal(node));
      await setDraining(true);
      return async () => {
        // Narad 2.0 loses records of a partition that returns to a node before that node has deleted its old copy.
        await waitFor(`every partition to leave ${id}`, () => requireEmpty(node), PATIENCE_MS);
        await setDraining(false);
        await waitFor(`partitions to return to ${id}`, () => isBalanced(node), PATIENCE_MS);
      };
    },
  };
}

/**
 * Narad balances partitions by their number alone, and so may give one node the whole of a topic. Without that node no
 * application can use the topic, nor can a move be made if it is the control journal.
 */
async function soleOwners({ client }: NaradNode): Promise<string[]> {
  const names = (await client.topicNames()).filter((name) => name === CONTROL || !name.startsWith("understudy."));
  const topics = await Promise.all(names.map(client.topic));
  const owners = topics.map((topic) => unique(topic?.partition_stats.flatMap((it) => it.owner_node ?? []) ?? []));
  return owners.filter(({ length }) => length === 1).flat();
}

/** Narad 2.0 never finishes moving a partition that is empty. Readers of a journal pass over what is not an entry. */
async function padJournal({ client }: NaradNode): Promise<boolean> {
  let isPadded = true;
  for (const name of (await client.topicNames()).filter((it) => it.startsWith("understudy.progress"))) {
    const empty = (await client.topic(name))?.partition_stats.filter((it) => it.high_watermark === 0) ?? [];
    for (const { index } of empty) await client.produce(name, "padding", { partition: index });
    if (empty.length > 0) isPadded = false;
  }
  return isPadded;
}

async function requireEmpty({ dataDir, client }: NaradNode): Promise<true> {
  const topics = await client.topicNames();
  const files = await readdir(join(dataDir, "topics"), { recursive: true });
  const left = files.filter((path) => path.endsWith(".log") && topics.includes(path.split("/")[0] ?? ""));
  if (left.length > 0) throw new Error(`It still has ${left.join(", ")}. ${JSON.stringify(await client.members())}`);
  return true;
}

async function isBalanced({ client }: NaradNode): Promise<boolean> {
  const members = await client.members();
  const owned = members.map(({ owned_partitions }) => owned_partitions);
  return members.every(({ outbound_moves }) => outbound_moves === 0) && Math.max(...owned) - Math.min(...owned) <= 1;
}

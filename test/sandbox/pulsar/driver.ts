import type { SandboxDriver } from "../driver.ts";
import { pulsarClient } from "./client.ts";
import { startPulsarCluster } from "./cluster/start.ts";
import { startPulsar } from "./start.ts";

export const pulsar: SandboxDriver = {
  name: "pulsar",
  hasSeveralNodes: true,
  startBroker: (options) => ((options.nodes ?? 1) > 1 ? startPulsarCluster(options) : startPulsar(options)),

  async admitShop({ directUrl, admin }, { topic: name, partitions, retentionMs, group, username }) {
    const client = pulsarClient(directUrl, admin);
    const topic = `public/default/${name}`;
    await client.createTopic(topic, partitions);
    const retention = { retentionTimeInMinutes: retentionMs / 60_000, retentionSizeInMB: -1 };
    await client.call("POST", `persistent/${topic}/retention`, retention);
    await client.grant(topic, username, ["produce", "consume"]);
    // A consumer would make it at the end, and miss the orders placed before it joins.
    await client.subscribe(topic, group);
  },
};

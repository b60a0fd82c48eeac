import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type KafkaClient, kafkaClient } from "../kafka/client.ts";
import { waitFor } from "../process.ts";
import type { RegionName } from "../region.ts";
import type { Sandbox } from "../sandbox.ts";
import type { ShopNames } from "./names.ts";

const PATIENCE_MS = 120_000;

export interface LateGroup {
  name: string;
  /** By then it had a position on every partition, so it must read each order that was placed later. */
  since: number;
}

/** Adds groups and partitions to a running shop on Kafka, on the side that serves. */
export class Arrivals {
  readonly groups: LateGroup[] = [];
  readonly #sandbox: Sandbox;
  readonly #names: ShopNames;
  readonly #file: string;
  #partitions: number;

  constructor(sandbox: Sandbox, names: ShopNames, ledgerDir: string, partitions: number) {
    this.#sandbox = sandbox;
    this.#names = names;
    this.#file = join(ledgerDir, "layout.json");
    this.#partitions = partitions;
    this.#tellShop();
  }

  /** The group has the client's default reset policy: without a position, it starts at the end. */
  async addGroup(serving: RegionName): Promise<void> {
    const group = { name: `${this.#names.group}-late-${this.groups.length + 1}`, since: Number.POSITIVE_INFINITY };
    this.groups.push(group);
    this.#tellShop();
    await this.#on(serving, (client) =>
      waitFor(
        `group ${group.name} to commit on every partition`,
        async () => (await this.#committed(client, group.name)).length === this.#partitions,
        PATIENCE_MS,
      ),
    );
    group.since = Date.now();
  }

  /** Orders go there only once every group has found it. Any earlier, the groups would skip them on one cluster too. */
  async addPartition(serving: RegionName): Promise<void> {
    const { topic, group } = this.#names;
    const partition = this.#partitions;
    const groups = [group, ...this.groups.map(({ name }) => name)];
    await this.#on(serving, async (client) => {
      await client.growTopic(topic, partition + 1);
      const isFound = async (): Promise<boolean> => {
        await client.produce(topic, [{ partition, value: "not an order" }]);
        const committed = await Promise.all(groups.map((name) => this.#committed(client, name)));
        return committed.every((partitions) => partitions.includes(partition));
      };
      await waitFor(`every group to find partition ${partition}`, isFound, PATIENCE_MS);
    });
    this.#partitions++;
    this.#tellShop();
  }

  /** A forced move can know only what was seen before it. One position for each group shows that the group was. */
  async untilSeenOn(standby: RegionName): Promise<void> {
    await this.#on(standby, async (client) => {
      const isSeen = async (): Promise<boolean> => {
        const committed = await Promise.all(this.groups.map(({ name }) => this.#committed(client, name)));
        const partitions = await client.partitions(this.#names.topic);
        return partitions.length === this.#partitions && committed.every(({ length }) => length > 0);
      };
      await waitFor(`${standby} to have the new groups and partitions`, isSeen, PATIENCE_MS);
    });
  }

  async #committed(client: KafkaClient, group: string): Promise<number[]> {
    return Object.keys(await client.committedOffsets(group, this.#names.topic)).map(Number);
  }

  async #on(side: RegionName, use: (client: KafkaClient) => Promise<unknown>): Promise<void> {
    const { directUrl, admin } = this.#sandbox.regions[side];
    const client = kafkaClient(directUrl.split(","), admin);
    await use(client).finally(client.close);
  }

  /** By a rename, so that no pod reads half of the file. */
  #tellShop(): void {
    const layout = { partitions: this.#partitions, groups: this.groups.map(({ name }) => name) };
    writeFileSync(`${this.#file}.new`, JSON.stringify(layout));
    renameSync(`${this.#file}.new`, this.#file);
  }
}

import type { Grant } from "../../../brokers/api/access.ts";
import { type Entries, type Entry, entryValue } from "../../../brokers/api/journal.ts";
import type { Login } from "../../../brokers/api/model/connection.ts";
import { type PartitionId, partitionId, splitPartitionId } from "../../../brokers/api/model/offsets.ts";
import type { Action } from "../../../operator/decide/model/decision.ts";
import { planRecordSchema } from "../../../operator/decide/plan/record.ts";
import { linkRecordKey, linkRecordSchema } from "../../../pod-contract/link-record.ts";
import type { Snapshot } from "../../../pod-contract/progress.ts";
import { Region } from "../../failover/region.ts";
import { Partition } from "./partition.ts";

export const TOPIC = "orders";
export const PARTITIONS = [0, 1].map((index) => partitionId(TOPIC, index));
export const USER = "shop";
export const CONSUMERS = 3;
export const LINK = "dr/orders";
export const LINK_KEY = linkRecordKey(LINK);
export const OWNER_KEY = "owner/dr/a/b";
export const PLAN_KEY = "plan/dr/orders";

export const planRecordIn = (entry: Entry | undefined) => entryValue(entry, planRecordSchema);
export const linkRecordIn = (entry: Entry | undefined) => entryValue(entry, linkRecordSchema);

/** As `genuineProgress`, but taking an entry's word for who signed it: nobody here forges one. */
export function listedProgress(progress: Entries, control: Entries, before: Entries | undefined): Entries {
  const signers = linkRecordIn(control.get(LINK_KEY))?.signers;
  const isListed = (entry: Entry | undefined) => entry && signers?.includes((entry.value as Snapshot).signer ?? "");
  const listed = new Map<string, Entry>();
  for (const [key, latest] of progress) {
    const entry = !signers || isListed(latest) ? latest : [before?.get(key)].find(isListed);
    if (entry) listed.set(key, entry);
  }
  return listed;
}

/** A region whose topics contain records. */
export class Cluster extends Region {
  /** Journal entries that are durable and cannot be read yet. */
  unreadable: Entry[] = [];
  /** Rises with each change at its site. */
  siteVersion = 0;
  #partitions = new Map<PartitionId, Partition>();

  get answers(): boolean {
    return this.up && this.brokerUp;
  }

  /** Whether the application may write here. */
  get open(): boolean {
    return this.may(USER, "write", TOPIC);
  }

  get planRecord() {
    return planRecordIn(this.control.get(PLAN_KEY));
  }

  get linkRecord() {
    return linkRecordIn(this.control.get(LINK_KEY));
  }

  get alias(): string | undefined {
    return this.objects.get("ConfigMap/broker")?.data?.cluster;
  }

  /** Undefined while its topic does not exist. */
  partition(id: PartitionId): Partition | undefined {
    const known = this.#partitions.get(id);
    if (known) return known;
    const { topic, index } = splitPartitionId(id);
    const bounds = this.topics.get(topic)?.bounds[index];
    return bounds && this.#partitions.set(id, new Partition(id, bounds)).get(id);
  }

  override perform(action: Action, version: number): void {
    super.perform(action, version);
    if (action.do !== "deleteTopic" || this.topics.has(action.name)) return;
    for (const id of this.#partitions.keys())
      if (splitPartitionId(id).topic === action.name) this.#partitions.delete(id);
  }

  /** Those that have been used. */
  partitions(): Iterable<Partition> {
    return this.#partitions.values();
  }

  lets({ username, password }: Login, right: Grant["right"], topic: string): boolean {
    return this.passwords.get(username) === password && this.may(username, right, topic);
  }

  letsAtGroups({ username }: Login): boolean {
    return this.grants.some(({ user, kind }) => user === username && kind === "group");
  }

  /** A log's own users are its administrator's to make again. */
  override rebuild(): string {
    const before = super.rebuild();
    this.#partitions.clear();
    this.unreadable = [];
    if (this.unlistedUsers) this.passwords.set(USER, "secret");
    return before;
  }

  /** One that goes on from here by itself. */
  fork(): Cluster {
    const fork = new Cluster(this.name);
    fork.become(this);
    for (const { id, records, position } of this.partitions()) {
      const { topic, index } = splitPartitionId(id);
      const bounds = fork.topics.get(topic)?.bounds[index];
      if (bounds) fork.#partitions.set(id, Object.assign(new Partition(id, bounds, records), { position }));
    }
    return fork;
  }
}

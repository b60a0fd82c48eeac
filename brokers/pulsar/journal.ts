import { z } from "zod";
import { digest } from "../../common/json.ts";
import { BrokerError } from "../api/errors.ts";
import {
  decodeEntry,
  type Entries,
  type Entry,
  encodeEntry,
  type Journal,
  type JournalName,
  keptIfSame,
} from "../api/journal.ts";
import type { Admin } from "./admin/configuration.ts";
import { ensureNamespace } from "./admin/namespaces.ts";
import { namespacePath, OWN_TENANT, segment } from "./names.ts";

const propertiesSchema = z.record(z.string(), z.string());

/** Named after its cluster, so that clusters which share a configuration store find each other's. */
export function journalNamespace(cluster: string, name: JournalName): string {
  return `${OWN_TENANT}/${cluster}.${name}`;
}

/**
 * The properties of a namespace with no topics. Each version of a key is a property of its own, because Pulsar has no
 * conditional write, and a late one would otherwise replace a higher version.
 */
export class PulsarJournal implements Journal {
  readonly #admin: Admin;
  readonly #name: JournalName;
  /** By property, as last read. */
  #stored = new Map<string, { text: string; entry: Entry | undefined }>();
  #entries: Entries = new Map();

  constructor(admin: Admin, name: JournalName) {
    this.#admin = admin;
    this.#name = name;
  }

  async create(): Promise<void> {
    await ensureNamespace(this.#admin, await this.#namespace());
  }

  async put(entry: Entry): Promise<void> {
    const body = { [`${digest(entry.key, 32)}.${entry.version}`]: encodeEntry(entry).toString() };
    await this.#admin.client.send({ method: "PUT", path: namespacePath(await this.#namespace(), "/properties"), body });
  }

  async read(): Promise<Entries> {
    const namespace = await this.#namespace();
    const properties = await this.#admin.client.find(namespacePath(namespace, "/properties"), propertiesSchema);
    if (!properties) {
      this.#entries = new Map();
      throw new BrokerError("topicMissing", `The namespace ${namespace} does not exist.`);
    }
    this.#stored = new Map(
      Object.entries(properties).map(([property, text]) => {
        const known = this.#stored.get(property);
        return [property, known?.text === text ? known : { text, entry: decodeEntry(Buffer.from(text), this.#name) }];
      }),
    );
    const entries = new Map<string, Entry>();
    for (const { entry } of this.#stored.values()) {
      if (!entry) continue;
      // Another broker may answer next time, from a cache that is a moment behind.
      const best = entries.get(entry.key) ?? this.#entries.get(entry.key);
      entries.set(entry.key, best && best.version >= entry.version ? best : entry);
    }
    this.#entries = keptIfSame(this.#entries, entries);
    return this.#entries;
  }

  /** Removes the versions that the last read showed beside a higher one. */
  async maintain(): Promise<void> {
    const stored = [...this.#stored];
    const present = new Set(stored.map(([, { entry }]) => entry));
    for (const [property, { entry }] of stored) {
      const best = entry && this.#entries.get(entry.key);
      if (!entry || !best || best.version <= entry.version || !present.has(best)) continue;
      const path = namespacePath(await this.#namespace(), `/property/${segment(property)}`);
      await this.#admin.client.send({ method: "DELETE", path });
      this.#stored.delete(property);
    }
  }

  async #namespace(): Promise<string> {
    return journalNamespace((await this.#admin.configuration()).clusterName, this.#name);
  }
}

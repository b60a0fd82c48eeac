import { z } from "zod";
import { digest } from "../../common/json.ts";
import {
  decodeEntry,
  type Entries,
  type Entry,
  encodeEntry,
  type Journal,
  type JournalName,
  keptIfSame,
} from "../api/journal.ts";
import { BrokerError } from "../api/model/errors.ts";
import type { AdminApi } from "./admin/configuration.ts";
import { ensureNamespace } from "./admin/namespaces.ts";
import { namespacePath, OWN_TENANT, segment } from "./names.ts";

const propertiesSchema = z.record(z.string(), z.string());

/** The namespace is named after its cluster, so that clusters that share a configuration store can detect that. */
export function journalNamespace(cluster: string, name: JournalName): string {
  return `${OWN_TENANT}/${cluster}.${name}`;
}

/**
 * A journal in the properties of a namespace that has no topics. Each version of a key is a separate property, because
 * Pulsar has no conditional write, and a late write would otherwise replace a higher version.
 */
export class PulsarJournal implements Journal {
  readonly #admin: AdminApi;
  readonly #name: JournalName;
  /** The properties at the last read, each with its decoded entry. */
  #stored = new Map<string, { text: string; entry: Entry | undefined }>();
  #entries: Entries = new Map();

  constructor(admin: AdminApi, name: JournalName) {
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
      // A broker may answer from a cache that is a moment behind, so a higher version from an earlier read is kept.
      const best = entries.get(entry.key) ?? this.#entries.get(entry.key);
      entries.set(entry.key, best && best.version >= entry.version ? best : entry);
    }
    this.#entries = keptIfSame(this.#entries, entries);
    return this.#entries;
  }

  /** Deletes each version for which the last read also showed a higher version of the same key. */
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

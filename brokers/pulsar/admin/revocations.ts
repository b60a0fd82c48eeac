import { groupBy } from "../../../common/collections.ts";
import type { Grant } from "../../api/access.ts";
import { parseReply } from "../client.ts";
import { namespacePath, requireNamespace } from "../names.ts";
import { askEach, liveBrokers } from "./brokers.ts";
import type { AdminApi } from "./configuration.ts";
import { policiesSchema } from "./namespaces.ts";
import { changesFor, onlyOn } from "./permissions.ts";

interface Revocation {
  grant: Grant;
  /** The topics whose permissions can be changed, or undefined for all. */
  topics: ReadonlySet<string> | undefined;
  sinceMs: number;
  /** By broker, whether the broker still honoured the grant when it last answered. */
  honours: Map<string, boolean>;
}

const keyOf = ({ user, right, resource }: Grant): string => JSON.stringify([user, right, resource]);

/**
 * The revoked grants that some broker may still honour. Each broker checks permissions against a cache of its own, so
 * a side is not fenced until every one of them has dropped the grant.
 */
export class Revocations {
  readonly #admin: AdminApi;
  readonly #pending = new Map<string, Revocation>();

  constructor(admin: AdminApi) {
    this.#admin = admin;
  }

  get grants(): Grant[] {
    return [...this.#pending.values()].map(({ grant }) => grant);
  }

  /** Called before the write, so that no listing falls between the two. */
  add(grant: Grant, topics: ReadonlySet<string> | undefined): void {
    this.#pending.set(keyOf(grant), { grant, topics, sinceMs: performance.now(), honours: new Map() });
  }

  delete(grant: Grant): void {
    this.#pending.delete(keyOf(grant));
  }

  /** Asks the brokers, and drops what none honours any more. Returns those that still honour any of `awaited`. */
  async check(awaited: readonly Grant[] = []): Promise<string[]> {
    if (this.#pending.size === 0) return [];
    const awaitedKeys = new Set(awaited.map(keyOf));
    const [brokers, settings] = await Promise.all([liveBrokers(this.#admin), this.#admin.configuration()]);
    const behind = new Set<string>();
    for (const [namespace, own] of groupBy([...this.#pending.values()], (it) => requireNamespace(it.grant.resource))) {
      for (const [broker, replies] of await askEach(this.#admin, brokers, namespacePath(namespace))) {
        const shown = replies.map((reply) => parseReply(reply, policiesSchema));
        for (const { grant, topics, honours } of own)
          honours.set(
            broker,
            shown.some((it) => changesFor(onlyOn(it, topics), [grant], false).length > 0),
          );
      }
      for (const revocation of own) {
        const { grant, sinceMs, honours } = revocation;
        // A broker that cannot be asked has by then either heard from the metadata store or lost its session there.
        const isOverdue = performance.now() - sinceMs > settings.metadataStoreSessionTimeoutMillis;
        if (awaitedKeys.has(keyOf(grant))) for (const broker of brokers) if (honours.get(broker)) behind.add(broker);
        const isOver = !brokers.some((broker) => honours.get(broker) ?? !isOverdue);
        if (isOver && this.#pending.get(keyOf(grant)) === revocation) this.delete(grant);
      }
    }
    return [...behind];
  }
}

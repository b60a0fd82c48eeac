import { isDefined } from "../../common/collections.ts";
import type { NaradClient } from "./client.ts";

const TIMEOUT_MS = 1000;
/** How long a silent node is not asked, so that it does not slow every observation and every step of a forced move. */
const REST_MS = 10_000;

export interface NodeReading<T> {
  base: string;
  value: T;
}

interface Readings<T> {
  /** It has no `base` if it is from the client's current endpoint. */
  newest: { base?: string; value: T };
  nodes: NodeReading<T>[];
}

type Ask<T> = (to: { base?: string; timeoutMs?: number; isProbe?: boolean }) => Promise<T>;

/**
 * Reads one thing from every node. Each node answers from its own copy of the cluster's metadata, and one that has
 * restarted may show an old copy for 10 s after it says that it is ready.
 */
export class NodeReadings {
  readonly #client: NaradClient;
  readonly #restsUntilMs = new Map<string, number>();

  constructor(client: NaradClient) {
    this.#client = client;
  }

  /** Only the current endpoint must answer. `changedAtMs` tells which of two answers is the newer. */
  async read<T>(ask: Ask<T>, changedAtMs: (value: T) => number): Promise<Readings<T>> {
    const { api } = this.#client.urls;
    const asked = api.length > 1 ? api.filter((it) => performance.now() >= (this.#restsUntilMs.get(it) ?? 0)) : [];
    const [current, answers] = await Promise.all([ask({}), Promise.all(asked.map((base) => this.#askNode(base, ask)))]);
    const nodes = answers.filter(isDefined);
    let newest: Readings<T>["newest"] = { value: current };
    for (const node of nodes) if (changedAtMs(node.value) > changedAtMs(newest.value)) newest = node;
    return { newest, nodes };
  }

  async #askNode<T>(base: string, ask: Ask<T>): Promise<NodeReading<T> | undefined> {
    const begunMs = performance.now();
    try {
      return { base, value: await ask({ base, timeoutMs: TIMEOUT_MS, isProbe: true }) };
    } catch {
      // A node that refuses the connection costs nothing to ask, and is about to be one that has restarted.
      if (performance.now() - begunMs > TIMEOUT_MS / 2) this.#restsUntilMs.set(base, performance.now() + REST_MS);
      return undefined;
    }
  }
}

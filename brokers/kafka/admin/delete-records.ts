import { AclOperations } from "@platformatic/kafka";
import { partitionId } from "../../api/model/offsets.ts";
import type { KafkaClient } from "../client/client.ts";
import { byLeader, checkedTopic } from "../client/layout.ts";
import { DELETE_RECORDS, METADATA } from "../protocol/apis.ts";
import { check } from "../protocol/errors.ts";

/** How long a leader waits for its followers to delete too. It must be below the admin channel's deadline. */
const TIMEOUT_MS = 4000;
const RIGHTS_MAX_AGE_MS = 10_000;

/**
 * Deletes the records below these offsets, which are listed by partition. A log that starts there or later is
 * unchanged.
 */
export async function deleteRecords(client: KafkaClient, name: string, below: readonly number[]): Promise<void> {
  const topic = checkedTopic(await client.layout([name]), { name });
  const { leaders, leaderless } = byLeader([topic], (_, index) => (below[index] ?? 0) > 0);
  const deleting = leaders.map(async ({ leader, indexes }) => {
    const partitions = (indexes.get(name) ?? []).map((index) => ({
      partitionIndex: index,
      offset: BigInt(below[index] ?? 0),
    }));
    const reply = await client.session(leader).call(DELETE_RECORDS, [{ name, partitions }], TIMEOUT_MS);
    for (const it of reply.topics.flatMap((answered) => answered.partitions))
      check([it], `delete records of ${partitionId(name, it.partitionIndex)}`);
  });
  await Promise.all(deleting);
  for (const failure of leaderless.values()) throw failure;
}

/**
 * Finds out beforehand whether this login may delete records, so that no move discovers a refusal while writes are
 * paused.
 */
export class PurgeRefusals {
  readonly #client: KafkaClient;
  readonly #known = new Map<string, { atMs: number; refusal: string | undefined }>();

  constructor(client: KafkaClient) {
    this.#client = client;
  }

  /** By topic, why its records cannot be deleted, with the cure. */
  async read(names: string[]): Promise<Map<string, string | undefined>> {
    for (const [name, { atMs }] of this.#known)
      if (performance.now() - atMs > RIGHTS_MAX_AGE_MS) this.#known.delete(name);
    const unknown = names.filter((name) => !this.#known.has(name));
    if (unknown.length > 0) await this.#ask(unknown);
    return new Map(names.map((name) => [name, this.#known.get(name)?.refusal]));
  }

  async #ask(names: string[]): Promise<void> {
    const { username } = this.#client.login;
    const atMs = performance.now();
    await this.#client.anyBroker(async (session) => {
      if (!(await session.pick(DELETE_RECORDS))) {
        for (const name of names) this.#known.set(name, { atMs, refusal: "The broker has no DeleteRecords call." });
        return;
      }
      for (const { name, topicAuthorizedOperations } of (await session.call(METADATA, names, false, true)).topics) {
        // A release that does not tell the allowed operations gives a negative number, or none.
        const isRefused = topicAuthorizedOperations > 0 && !(topicAuthorizedOperations & (1 << AclOperations.DELETE));
        const refusal = `${username} may not delete its records. Allow ${username} the operation Delete on the topic ${name}.`;
        this.#known.set(name ?? "", { atMs, refusal: isRefused ? refusal : undefined });
      }
    });
  }
}

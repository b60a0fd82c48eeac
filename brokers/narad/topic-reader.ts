import pLimit from "p-limit";
import type { Known } from "../../common/known.ts";
import { coveredBy } from "../../common/patterns.ts";
import { messageOf } from "../../common/text.ts";
import { isJournalTopic } from "../api/journal.ts";
import type { Topic } from "../api/model/topics.ts";
import type { NaradClient } from "./client.ts";
import { listNames, readWithChildren } from "./topics.ts";

const AT_ONCE = 16;
/** A topic whose read takes this long to fail counts as hung. */
const HUNG_MS = 4000;

/**
 * Reads topics with one request each. A hung topic is reported as unknown and retried in the background, so that it
 * does not delay the other topics.
 */
export class TopicReader {
  readonly #client: NaradClient;
  readonly #hung = new Map<string, { unknown: string; asking: boolean }>();
  readonly #aside = pLimit(AT_ONCE);

  constructor(client: NaradClient) {
    this.#client = client;
  }

  async read(patterns: readonly string[]): Promise<Map<string, Known<Topic>>> {
    const names = patterns.length > 0 ? await listNames(this.#client) : [];
    const wanted = new Set(names.filter((name) => coveredBy(patterns, name) && !isJournalTopic(name)));
    // A read may be of one link's topics alone, so a hung topic that is not asked for is still remembered.
    for (const name of this.#hung.keys()) if (!names.includes(name)) this.#hung.delete(name);
    const found = await pLimit(AT_ONCE).map(wanted, async (name) => [name, await this.#readUnlessHung(name)] as const);
    // A remote child is listed like a topic, but has no records of its own.
    const remote = new Set(found.flatMap(([, topic]) => topic.value?.remoteChildren ?? []));
    return new Map(found.filter(([name]) => !remote.has(name)));
  }

  async #readUnlessHung(name: string): Promise<Known<Topic>> {
    const hung = this.#hung.get(name);
    if (!hung) return this.#readOne(name);
    // The background read only clears the hung state. Its answer would be older than the observation that used it.
    if (!hung.asking) void this.#aside(() => this.#readOne(name));
    hung.asking = true;
    return { unknown: hung.unknown };
  }

  async #readOne(name: string): Promise<Known<Topic>> {
    const begunMs = performance.now();
    const topic = await readWithChildren(this.#client, name).then(
      (value): Known<Topic> => ({ value }),
      (error: unknown): Known<Topic> => ({ unknown: messageOf(error) }),
    );
    const { unknown } = topic;
    if (unknown !== undefined && performance.now() - begunMs >= HUNG_MS)
      this.#hung.set(name, { unknown, asking: false });
    else this.#hung.delete(name);
    return topic;
  }
}

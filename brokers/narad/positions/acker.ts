import { z } from "zod";
import { isDefined, range } from "../../../common/collections.ts";
import { type PartitionId, type Span, splitPartitionId } from "../../api/model/offsets.ts";
import { type NaradClient, parseReply, topicPath } from "../client.ts";
import { parseMessage } from "../message.ts";

const SINGLES_AT_ONCE = 16;
const BATCH = 100;
const ROUNDS_PER_CALL = 50;
/** A lease left by a crashed process expires in about this time, and its record can then be acknowledged. */
const LOOK_AGAIN_MS = 30_000;

const batchSchema = z.object({ messages: z.array(z.object({ offset: z.int(), receipt_handle: z.string() })) });

interface Lease {
  offset: number;
  handle: string;
}

/** Moves the consumers' position in one target partition. Narad has no seek, so this consumes and acknowledges. */
export class Acker {
  /** How many records the last call of `ackBelow` left unacknowledged. */
  remaining = 0;
  readonly #client: NaradClient;
  readonly #topic: string;
  readonly #index: number;
  /** The offset that the next lease is expected to have. */
  #head: number | undefined;
  #batches = false;
  #finished = { goal: "", atMs: 0 };

  constructor(client: NaradClient, partition: PartitionId) {
    this.#client = client;
    ({ topic: this.#topic, index: this.#index } = splitPartitionId(partition));
  }

  /**
   * Acknowledges the records below `limit`, and stops at the first record that is in `keep`. Returns false if it
   * stopped early with more to do.
   */
  async ackBelow(limit: number, keep: readonly Span[]): Promise<boolean> {
    this.remaining = 0;
    if (limit === 0) return true;
    const goal = JSON.stringify([limit, keep]);
    if (goal === this.#finished.goal && performance.now() - this.#finished.atMs < LOOK_AGAIN_MS) return true;
    const done = ({ offset }: Lease): boolean =>
      offset < limit && !keep.some((it) => it.from <= offset && offset < it.to);
    const toGo = (): number => {
      const stop = Math.min(limit, ...keep.filter((span) => span.to > (this.#head ?? 0)).map((span) => span.from));
      return Math.max(0, stop - (this.#head ?? stop));
    };

    for (let round = 0; round < ROUNDS_PER_CALL; round++) {
      // At least one record is leased, because a lease past the limit shows that the limit has been reached. Each
      // further lease past the limit would have to be returned.
      const leases = await this.#lease(Math.max(1, toGo()));
      const unwanted = leases.filter((lease) => !done(lease));
      await Promise.all([
        this.#settle(leases.filter(done), ""),
        ...unwanted.map((lease) => this.#settle([lease], "&extend=0")),
      ]);
      if (unwanted.length > 0 || leases.length === 0) {
        if (unwanted.length > 0) this.#head = Math.min(...unwanted.map((lease) => lease.offset));
        this.#finished = { goal, atMs: performance.now() };
        return true;
      }
      this.#head = Math.max(...leases.map((lease) => lease.offset)) + 1;
    }
    this.remaining = toGo();
    return false;
  }

  async #lease(wanted: number): Promise<Lease[]> {
    const requests = this.#batches ? 1 : Math.min(wanted, SINGLES_AT_ONCE);
    const max = requests === 1 ? Math.min(wanted, BATCH) : 1;
    const path = topicPath(this.#topic, `/consume?partition=${this.#index}&max=${max}`);
    const replies = await Promise.all(
      range(0, requests).map(() => this.#client.expect({ method: "GET", path }, 200, 204)),
    );
    return replies
      .filter((reply) => reply.status === 200)
      .flatMap((reply) => {
        // Releases before 3.1 ignore `max` and answer with a bare message.
        this.#batches = /^\s*\{\s*"messages"/.test(reply.body.toString("latin1", 0, 32));
        if (this.#batches) {
          return parseReply(reply, batchSchema).messages.map((it) => ({
            offset: it.offset,
            handle: it.receipt_handle,
          }));
        }
        const { offset, receiptHandle } = parseMessage(reply.body);
        return [receiptHandle].filter(isDefined).map((handle) => ({ offset, handle }));
      });
  }

  /** Acknowledges the leases, or with `extend=0` returns them. An expired lease (410) is delivered again later. */
  async #settle(leases: Lease[], mode: "" | "&extend=0"): Promise<void> {
    if (this.#batches && leases.length > 1) {
      const body = { receipt_handles: leases.map((lease) => lease.handle) };
      await this.#client.expect({ method: "POST", path: topicPath(this.#topic, "/ack"), body }, 200);
      return;
    }
    const paths = leases.map(({ handle }) =>
      topicPath(this.#topic, `/ack?receipt_handle=${encodeURIComponent(handle)}${mode}`),
    );
    await Promise.all(paths.map((path) => this.#client.expect({ method: "POST", path }, 204, 410)));
  }
}

import { type Clock, sleepOn } from "../../../common/clock.ts";
import type { ObjectMeta } from "../../../crds/schema/common.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { hasStatus } from "../../../kube/errors.ts";
import { currentVersion, watchOnce } from "../../../kube/watch.ts";

/** Short, because only the server's ending of a watch tells a quiet one from one that is black-holed. */
const WATCH_SECONDS = 10;
/** How long a watch is believed after it last proved to be alive. */
const TRUSTED_FOR_MS = 13_000;
const RETRY_MS = { broken: 2000, refused: 60_000 };

/**
 * Tells which objects of one collection change. It asks for their metadata only, and keeps nothing. It never
 * fails: where it is refused or broken, it merely vouches for nothing.
 */
export class CollectionWatch {
  readonly #clock: Clock;
  readonly #stop = new AbortController();
  /** No change since `sinceMs` has been passed over, and every change before `provenMs` has been told. */
  #coverage: { sinceMs: number; provenMs: number } | undefined;

  constructor(client: KubeClient, path: string, onEvent: (changed: ObjectMeta, exists: boolean) => void, clock: Clock) {
    this.#clock = clock;
    void this.#run(client, path, onEvent);
  }

  /** Whether a change to an object that was read at `readAtMs` would have been told. */
  vouchesFor(readAtMs: number): boolean {
    const coverage = this.#coverage;
    if (!coverage || readAtMs <= coverage.sinceMs) return false;
    return this.#clock.monotonicMs() - coverage.provenMs < TRUSTED_FOR_MS;
  }

  close(): void {
    this.#stop.abort();
  }

  async #run(client: KubeClient, path: string, tell: (changed: ObjectMeta, exists: boolean) => void): Promise<void> {
    const [clock, stop] = [this.#clock, this.#stop.signal];
    for (let from = ""; !stop.aborted; ) {
      const begunMs = clock.monotonicMs();
      try {
        from ||= await currentVersion(client, path, stop);
        from = await watchOnce(client, clock, {
          path,
          from,
          seconds: WATCH_SECONDS,
          metadataOnly: true,
          stop,
          onOpen: () => {
            this.#coverage ??= { sinceMs: clock.monotonicMs(), provenMs: clock.monotonicMs() };
          },
          onEvent: ({ metadata }, exists) => tell(metadata, exists),
        });
        // A watch that is closed at once, as by a proxy, proves nothing.
        if (clock.monotonicMs() - begunMs < RETRY_MS.broken) await sleepOn(clock, RETRY_MS.broken, stop);
        else if (this.#coverage) this.#coverage.provenMs = clock.monotonicMs();
      } catch (error) {
        [from, this.#coverage] = ["", undefined];
        await sleepOn(clock, hasStatus(error, 403, 404, 405) ? RETRY_MS.refused : RETRY_MS.broken, stop);
      }
    }
  }
}

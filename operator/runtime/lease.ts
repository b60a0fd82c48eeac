import type { Logger } from "pino";
import { type Clock, sleepOn, systemClock } from "../../common/clock.ts";
import { messageOf } from "../../common/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { apiVersionOf, pathOf } from "../../kube/paths.ts";

const NAME = "understudy";

interface Lease {
  metadata: { name: string; resourceVersion?: string };
  spec: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

export interface ElectionOptions {
  namespace: string;
  identity: string;
  /** A leader gives up after two thirds of this, before anyone else can take over. */
  leaseSeconds?: number;
}

/** Leader election. A lease's age is how long this process has seen it unchanged, so no two clocks are compared. */
export class Election {
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #options: Required<ElectionOptions>;
  readonly #clock: Clock;
  #lastRead: { lease: Lease; sinceMs: number } | undefined;
  #claimBegunMs = Number.NEGATIVE_INFINITY;
  #renewedAtMs = Number.NEGATIVE_INFINITY;

  constructor(client: KubeClient, log: Logger, options: ElectionOptions, clock: Clock = systemClock) {
    this.#clock = clock;
    this.#client = client;
    this.#log = log;
    this.#options = { leaseSeconds: 15, ...options };
  }

  /** Checked before every change, because a process that was frozen wakes up believing that it still leads. */
  leading(): boolean {
    return this.#clock.monotonicMs() - this.#renewedAtMs < (this.#options.leaseSeconds * 2000) / 3;
  }

  /** Returns when this process leads, or on `stop`. */
  async acquire(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      await this.#claim();
      if (this.leading()) return;
      await this.#pause(stop);
    }
  }

  /** Returns on `stop`. Throws if the lease is lost. */
  async hold(stop: AbortSignal): Promise<void> {
    for (await this.#pause(stop); !stop.aborted; await this.#pause(stop)) {
      if (this.leading()) await this.#claim();
      if (!this.leading()) throw new Error("The leader lease could not be renewed.");
    }
  }

  /** Lets the next replica take over at once. */
  async release(): Promise<void> {
    if (!this.leading()) return;
    this.#renewedAtMs = Number.NEGATIVE_INFINITY;
    await this.#write("").catch((error: unknown) => this.#log.warn(`lease not released: ${messageOf(error)}`));
  }

  async #claim(): Promise<void> {
    const begunMs = this.#clock.monotonicMs();
    this.#claimBegunMs = begunMs;
    try {
      this.#renewedAtMs = (await this.#write(this.#options.identity)) ? begunMs : Number.NEGATIVE_INFINITY;
    } catch (error) {
      if (!hasStatus(error, 409)) this.#log.warn(`lease not written: ${messageOf(error)}`);
    }
  }

  /**
   * Writes the Lease with this holder. Returns false, and writes nothing, if another replica's lease has not expired.
   */
  async #write(holderIdentity: string): Promise<boolean> {
    const { namespace, identity, leaseSeconds } = this.#options;
    const path = pathOf("Lease", namespace, NAME);
    const current = await this.#client.get<Lease>(path);
    const version = current?.metadata.resourceVersion;
    // Deleting a Lease does not stop its holder, so the last one seen still has to expire.
    if (current && version !== this.#lastRead?.lease.metadata.resourceVersion)
      this.#lastRead = { lease: current, sinceMs: this.#clock.monotonicMs() };
    const { holderIdentity: holder, leaseDurationSeconds = leaseSeconds } = this.#lastRead?.lease.spec ?? {};
    const ageMs = this.#clock.monotonicMs() - (this.#lastRead?.sinceMs ?? 0);
    if (holder && holder !== identity && ageMs < leaseDurationSeconds * 1000) return false;

    const renewTime = new Date(this.#clock.wallMs()).toISOString().replace("Z", "000Z");
    const body = {
      apiVersion: apiVersionOf("Lease"),
      kind: "Lease",
      metadata: { name: NAME, resourceVersion: version },
      spec: { holderIdentity, leaseDurationSeconds: leaseSeconds, renewTime },
    };
    const lease = await this.#client.call<Lease>(
      current ? { method: "PUT", path, body } : { method: "POST", path: pathOf("Lease", namespace), body },
    );
    this.#lastRead = { lease, sinceMs: this.#clock.monotonicMs() };
    return true;
  }

  /**
   * A renewal counts from when it began. One that a busy API server made wait has used up much of the lease, so the
   * pause counts from then too.
   */
  #pause(stop: AbortSignal): Promise<void> {
    const dueMs = this.#claimBegunMs + (this.#options.leaseSeconds * 1000) / 7;
    return sleepOn(this.#clock, Math.max(0, dueMs - this.#clock.monotonicMs()), stop);
  }
}

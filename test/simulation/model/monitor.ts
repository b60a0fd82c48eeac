import type { Observation } from "../../../operator/decide/cluster/health.ts";
import type { Action } from "../../../operator/decide/model/decision.ts";
import type { World } from "./world.ts";

export interface Probe<Facts> {
  name: string;
  reachable(): boolean;
  read(): Facts;
  /** One observation out of a read that began at `early` and is still going on. */
  tear?(early: Facts): Facts;
  /** Whether a fresh read of a journal shows that no other install has taken over. */
  confirms(action: Action): boolean;
  /** Returns what happens when the action reaches the other end. */
  send(action: Action): () => void;
  /** Whether the install died after an action. */
  crashes(): boolean;
}

const NO_ANSWER = new Error("No answer.");

/** Like the real one, it changes its broker or site only between two observations, and only on the latest decision. */
export class Monitor<Facts> {
  last: Observation<Facts> | undefined;
  waiting: Action[] = [];
  readonly #world: World;
  readonly #probe: Probe<Facts>;
  #sent: (() => void) | undefined;
  #reading: Observation<Facts> | undefined;
  /** The rounds for which the call under way still hangs. */
  #delay = 0;

  constructor(world: World, probe: Probe<Facts>) {
    this.#world = world;
    this.#probe = probe;
  }

  get busy(): boolean {
    return this.waiting.length > 0 && this.last?.facts !== undefined;
  }

  /** Whether a call has been under way since an earlier round. */
  get hanging(): boolean {
    return this.#sent !== undefined || this.#reading !== undefined;
  }

  /** Acts, then begins to read. */
  act(): void {
    if (this.#delay > 0 && --this.#delay > 0) return;
    if (this.#reading) return;
    if (this.#sent) this.land();
    else if (this.busy && !this.#act()) return;
    const [world, probe] = [this.#world, this.#probe];
    const atMs = world.nowMs;
    const reachable = probe.reachable();
    this.#reading = reachable ? { atMs, facts: probe.read() } : { atMs, error: NO_ANSWER };
    // An outage shows only once a call has timed out.
    if (!reachable) this.#delay = this.last?.facts ? world.random.below(6) : 0;
    else if (world.strikes("stale read", probe.name)) this.#delay = 1 + world.random.below(8);
  }

  /** True if there is a new observation. */
  finishReading(): boolean {
    const [reading, probe] = [this.#reading, this.#probe];
    if (!reading || this.#delay > 0) return false;
    if (reading.facts && probe.tear && probe.reachable() && this.#world.strikes("torn read", probe.name))
      reading.facts = probe.tear(reading.facts);
    const news = reading.facts !== this.last?.facts;
    this.last = reading;
    this.#reading = undefined;
    const dropped = this.waiting.length > 0;
    this.waiting = [];
    return news || dropped;
  }

  /** Ends the action that is under way. */
  land(): void {
    const arrive = this.#sent;
    this.#sent = undefined;
    this.#delay = 0;
    if (this.#probe.reachable()) arrive?.();
  }

  /** False if the monitor does no more in this round. */
  #act(): boolean {
    const [world, probe] = [this.#world, this.#probe];
    for (const action of world.random.shuffled(this.waiting)) {
      if (!probe.reachable() || !probe.confirms(action) || world.strikes("lost request", probe.name)) continue;
      if (world.strikes("slow action", probe.name)) {
        // The action is delayed either on its way, or between the check of who is in charge and being sent.
        this.#sent = world.random.chance(0.5) ? probe.send(action) : () => probe.send(action)();
        this.#delay = 1 + world.random.below(8);
        return false;
      }
      probe.send(action)();
      if (probe.crashes()) return false;
      // Waiting for the reply uses up the round.
      if (world.strikes("lost reply", probe.name)) break;
    }
    return true;
  }
}

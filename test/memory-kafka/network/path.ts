import type { Clock } from "../../../common/clock.ts";
import type { Random } from "../../virtual-time/random.ts";

/** The way from one client's machine to one cluster. */
export class Path {
  /** Each message takes from once to twice this long. */
  latencyMs = 0;
  readonly #random: Random;
  /** Present while the path is a black hole: what resumes when it heals. */
  #held: (() => void)[] | undefined;

  constructor(random: Random) {
    this.#random = random;
  }

  get isBlackHole(): boolean {
    return this.#held !== undefined;
  }

  drawDelayMs(): number {
    return this.latencyMs * (1 + this.#random.below(1000) / 1000);
  }

  /** Nothing arrives and nothing is refused. As TCP would, the path delivers all of it once it heals. */
  blackHole(): void {
    this.#held ??= [];
  }

  heal(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const resume of held) resume();
  }

  /** Whether the path is a black hole. If it is, `resume` is called when it heals. */
  holds(resume: () => void): boolean {
    this.#held?.push(resume);
    return this.#held !== undefined;
  }
}

/** One direction of one connection. Messages arrive in order, each in a timer of its own on the receiver's clock. */
export class Stream {
  readonly #path: Path;
  readonly #clock: Clock;
  readonly #queue: { atMs: number; deliver(): void }[] = [];

  constructor(path: Path, receiversClock: Clock) {
    this.#path = path;
    this.#clock = receiversClock;
  }

  send(deliver: () => void, extraDelayMs = 0): void {
    const atMs = this.#clock.monotonicMs() + this.#path.drawDelayMs() + extraDelayMs;
    if (this.#queue.push({ atMs, deliver }) === 1) this.#schedule();
  }

  readonly #schedule = (): void => {
    const [next] = this.#queue;
    if (next) this.#clock.after(Math.max(0, next.atMs - this.#clock.monotonicMs()), this.#arrive);
  };

  readonly #arrive = (): void => {
    if (this.#path.holds(this.#schedule)) return;
    const arrived = this.#queue.shift();
    this.#schedule();
    arrived?.deliver();
  };
}

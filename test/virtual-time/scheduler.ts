import type { Clock } from "../../common/clock.ts";
import { Random } from "./random.ts";
import { type Timed, TimerQueue } from "./timer-queue.ts";

const START_MS = Date.UTC(2030, 0, 1);
/** Each step takes this long, so that a loop which yields until some time has passed comes to an end. */
const STEP_MS = 0.002;
/** How many steps are taken in one turn of the real event loop. */
const STEPS_AT_ONCE = 512;
const { setImmediate: reallyImmediately } = globalThis;

interface Timer extends Timed {
  process: Process;
  run: (() => void) | undefined;
}

/** One simulated process. It runs only in its own timers, so stopping those stops all of it, wherever it is. */
export class Process implements Clock {
  readonly name: string;
  readonly random: Random;
  readonly #scheduler: Scheduler;
  #isKilled = false;
  /** Present while the process is frozen: the timers that have come due. */
  #overdue: Timer[] | undefined;

  constructor(scheduler: Scheduler, name: string) {
    this.#scheduler = scheduler;
    this.name = name;
    this.random = new Random(scheduler.random.below(2 ** 31));
  }

  get isRunning(): boolean {
    return !this.#isKilled && !this.#overdue;
  }

  monotonicMs(): number {
    return this.#scheduler.nowMs;
  }

  wallMs(): number {
    return Math.floor(START_MS + this.#scheduler.nowMs);
  }

  after(ms: number, run: () => void): () => void {
    const timer = this.#scheduler.add(this, ms, run);
    return () => {
      timer.run = undefined;
    };
  }

  /** Runs `work` in this process, and resolves with its result in the process that asks. */
  perform<T>(work: () => T | Promise<T>): Promise<T> {
    const asker = this.#scheduler.current ?? this;
    return new Promise((resolve, reject) => {
      const begin = async (): Promise<T> => work();
      this.after(0, () =>
        begin().then(
          (result) => asker.after(0, () => resolve(result)),
          (error: unknown) => asker.after(0, () => reject(error)),
        ),
      );
    });
  }

  /** As SIGKILL does. What the process has already sent still arrives. */
  kill(): void {
    this.#isKilled = true;
  }

  /** As SIGSTOP does. */
  freeze(): void {
    this.#overdue ??= [];
  }

  thaw(): void {
    const overdue = this.#overdue ?? [];
    this.#overdue = undefined;
    for (const timer of overdue) this.after(0, () => timer.run?.());
  }

  /** Whether a timer that is due fires now. */
  admits(timer: Timer): boolean {
    this.#overdue?.push(timer);
    return this.isRunning;
  }
}

/**
 * Plays processes on one thread and one virtual clock, which jumps from timer to timer. A step fires one timer, and
 * ends when every promise that this has settled has been followed up. So all that runs in a step belongs to the timer's
 * process, as long as processes reach each other only through timers.
 */
export class Scheduler {
  readonly random: Random;
  nowMs = 0;
  steps = 0;
  /** Undefined between turns of the real event loop, when code from outside the simulation may run. */
  current: Process | undefined;
  readonly #timers = new TimerQueue<Timer>();
  #added = 0;

  constructor(seed: number) {
    this.random = new Random(seed);
  }

  spawn(name: string): Process {
    return new Process(this, name);
  }

  add(process: Process, ms: number, run: () => void): Timer {
    const timer = { atMs: this.nowMs + Math.max(0, ms), order: this.#added++, process, run };
    this.#timers.push(timer);
    return timer;
  }

  /** Moves the clock on while nothing runs, as when every machine is suspended. */
  jump(ms: number): void {
    this.nowMs += ms;
  }

  /** Plays until `script` ends, or a timer throws. The other processes are then simply left. */
  run<T>(script: (process: Process) => Promise<T>): Promise<T> {
    const main = this.spawn("script");
    return new Promise((resolve, reject) => {
      let end: (() => void) | undefined;
      const fail = (error: unknown): void => {
        end ??= () => reject(error);
      };
      const succeed = (result: T): void => {
        end ??= () => resolve(result);
      };
      const step = (): void => {
        try {
          if (!end) this.#step();
        } catch (error) {
          fail(error);
        }
      };
      // Node empties its queues of ticks and promises between one immediate and the next.
      const turn = (): void => {
        this.current = undefined;
        if (end) end();
        else for (let left = STEPS_AT_ONCE; left >= 0; left--) reallyImmediately(left > 0 ? step : turn);
      };
      main.after(0, () => script(main).then(succeed, fail));
      turn();
    });
  }

  #step(): void {
    for (let timer = this.#timers.pop(); timer; timer = this.#timers.pop()) {
      if (!timer.run || !timer.process.admits(timer)) continue;
      this.nowMs = Math.max(this.nowMs + STEP_MS, timer.atMs);
      this.current = timer.process;
      this.steps++;
      timer.run();
      return;
    }
    throw new Error("The script waits for something, and no timer is left that could bring it about.");
  }
}

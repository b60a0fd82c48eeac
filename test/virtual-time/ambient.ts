// Gives the code in a simulated process that process's time, timers and chance, through Node's own functions. So the
// product and its libraries run unchanged, and none of their calls can be overlooked.
import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import { type Process, Scheduler } from "./scheduler.ts";

/** As much of Node's `Timeout` and `Immediate` as callers use. */
class Handle {
  readonly cancel: () => void;

  constructor(cancel: () => void) {
    this.cancel = cancel;
  }

  unref(): this {
    return this;
  }
}

/** Within simulated processes, has `object[name]` do `simulated` instead, until the simulation ends. */
export type Replace = <Args extends unknown[]>(
  object: object,
  name: string,
  simulated: (process: Process, ...args: Args) => unknown,
) => void;

export interface Simulation {
  scheduler: Scheduler;
  /** The process in which the script runs. */
  main: Process;
  replace: Replace;
}

/** Plays `script` in virtual time. The same seed gives the same run. Only one may be under way at a time. */
export async function inVirtualTime<T>(seed: number, script: (simulation: Simulation) => Promise<T>): Promise<T> {
  const scheduler = new Scheduler(seed);
  const undo: (() => void)[] = [];
  const replace: Replace = (object, name, simulated) => {
    const [real, isOwn] = [Reflect.get(object, name), Object.hasOwn(object, name)];
    Reflect.set(object, name, function (this: unknown, ...args: never) {
      return scheduler.current ? simulated.call(this, scheduler.current, ...args) : Reflect.apply(real, this, args);
    });
    undo.push(() => (isOwn ? Reflect.set(object, name, real) : Reflect.deleteProperty(object, name)));
  };
  replaceTime(replace);
  replaceChance(replace);
  syncBuiltinESMExports();
  try {
    return await scheduler.run((main) => script({ scheduler, main, replace }));
  } finally {
    for (const restore of undo.reverse()) restore();
    syncBuiltinESMExports();
  }
}

type Callback = (...args: unknown[]) => void;

/** Node makes a delay a whole number of milliseconds, and takes one that is out of range for 1. */
const delayOf = (ms = 1): number => (ms >= 1 && ms < 2 ** 31 ? Math.trunc(ms) : 1);

function replaceTime(replace: Replace): void {
  replace(Date, "now", (process) => process.wallMs());
  replace(performance, "now", (process) => process.monotonicMs());
  replace(performance, "eventLoopUtilization", () => ({ idle: 0, active: 0, utilization: 0 }));
  replace(globalThis, "setTimeout", (process, run: Callback, ms?: number, ...args: unknown[]) => {
    return new Handle(process.after(delayOf(ms), () => run(...args)));
  });
  replace(globalThis, "setImmediate", (process, run: Callback, ...args: unknown[]) => {
    return new Handle(process.after(0, () => run(...args)));
  });
  for (const name of ["clearTimeout", "clearImmediate"])
    replace(globalThis, name, (_, handle: Handle | undefined) => handle?.cancel());
  replace(timers, "setTimeout", sleep);
  replace(
    timers,
    "setImmediate",
    (process, value: unknown) => new Promise((resolve) => process.after(0, () => resolve(value))),
  );
  for (const [object, name] of [
    [globalThis, "setInterval"],
    [AbortSignal, "timeout"],
  ] as const) {
    replace(object, name, () => {
      throw new Error(`${name} is not simulated.`);
    });
  }
}

function sleep(process: Process, ms?: number, value?: unknown, { signal }: { signal?: AbortSignal } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      cancel();
      reject(signal?.reason);
    };
    const cancel = process.after(delayOf(ms), () => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    });
    signal?.addEventListener("abort", abort, { once: true });
  });
}

function replaceChance(replace: Replace): void {
  const bytes = ({ random }: Process, length: number): Buffer =>
    Buffer.from(Array.from({ length }, () => random.below(256)));
  replace(Math, "random", ({ random }) => random.below(2 ** 32) / 2 ** 32);
  replace(crypto, "randomBytes", bytes);
  replace(crypto, "randomUUID", ({ random }) => random.uuid());
  replace(crypto, "randomInt", ({ random }, first: number, second?: number) =>
    second === undefined ? random.below(first) : first + random.below(second - first),
  );
}

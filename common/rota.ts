import { crc32 } from "node:zlib";

/** Up to this many things are all looked at in every round. */
const PER_ROUND = 100;
/** Nothing waits for more rounds than this, however many things there are. */
const MAX_ROUNDS = 10;

/** Spreads the checking of many things that seldom change over several rounds. */
export class Rota {
  #round = 0;

  /** Begins a round over `count` things, and returns a test of whether it is the turn of the one with this name. */
  next(count: number): (name: string) => boolean {
    const rounds = Math.min(MAX_ROUNDS, Math.ceil(count / PER_ROUND));
    const turn = this.#round++ % rounds;
    return (name) => rounds <= 1 || crc32(name) % rounds === turn;
  }
}

export interface Timed {
  atMs: number;
  /** Timers that are due together fire in the order in which they were set. */
  order: number;
}

const isBefore = (left: Timed, right: Timed): boolean => (left.atMs - right.atMs || left.order - right.order) < 0;

/** A binary heap, earliest first. */
export class TimerQueue<T extends Timed> {
  readonly #heap: T[] = [];

  push(timer: T): void {
    const heap = this.#heap;
    let at = heap.length;
    for (let parent = (at - 1) >> 1; at > 0 && isBefore(timer, heap[parent] as T); parent = (at - 1) >> 1) {
      heap[at] = heap[parent] as T;
      at = parent;
    }
    heap[at] = timer;
  }

  pop(): T | undefined {
    const heap = this.#heap;
    const [first, last] = [heap[0], heap.pop()];
    if (!last || heap.length === 0) return first;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1] as T, heap[child] as T)) child++;
      if (!isBefore(heap[child] as T, last)) break;
      heap[at] = heap[child] as T;
      at = child;
    }
    heap[at] = last;
    return first;
  }
}

import { getHeapStatistics, setFlagsFromString } from "node:v8";

const LEAST_PERCENT = 25;
/** More than the buffers in flight rise and fall by, on a short path. */
const ROOM_BYTES = 24 * 1024 * 1024;
const EVERY_MS = 1000;

/**
 * Lets a small heap grow by a fixed amount between full collections, and a large one by a share. V8 counts new buffers
 * as growth, so with only a share a busy process would spend a fifth of its time collecting. V8's own flag for a least size
 * can be given neither in NODE_OPTIONS nor once the program runs.
 */
export function steerHeapGrowth(): void {
  const steer = (): void => {
    const percent = Math.max(LEAST_PERCENT, (100 * ROOM_BYTES) / getHeapStatistics().used_heap_size);
    setFlagsFromString(`--heap-growing-percent=${Math.round(percent)}`);
  };
  setInterval(steer, EVERY_MS).unref();
}

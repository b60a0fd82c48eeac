import { TooLarge } from "./output.ts";

const LEVEL = 3;

interface Allocation {
  ptr: number;
  size: number;
}

/**
 * The libzstd beneath the wrapper, whose own calls allocate whatever a frame claims, and spread each result into an
 * array of numbers at some 40 bytes for each byte.
 */
interface Internals {
  _mainModule: {
    malloc(size: number): Allocation;
    free(allocation: Allocation): void;
    dataToHeap(bytes: Uint8Array): Allocation;
    heapView(allocation: Allocation): Uint8Array;
  };
  _zstdClass: {
    compressBound(size: number): number;
    compress(into: number, capacity: number, from: number, size: number, level: number): number;
    decompress(into: number, capacity: number, from: number, size: number): number;
    isError(result: number): number;
    getErrorName(result: number): string;
  };
}

let loading: Promise<Internals> | undefined;

/** On first use, as most batches are never decoded. */
function load(): Promise<Internals> {
  loading ??= import("@hpcc-js/wasm-zstd").then(async ({ Zstd }) => (await Zstd.load()) as unknown as Internals);
  return loading;
}

export async function packZstd(input: Buffer): Promise<Buffer> {
  const internals = await load();
  return run(internals, "compress", input, internals._zstdClass.compressBound(input.length));
}

/** In one pass into a fixed buffer, which needs no window, however large a one the frame asks for. */
export async function loadUnzstd(): Promise<(input: Buffer, most: number) => Buffer> {
  const internals = await load();
  return (input, most) => run(internals, "decompress", input, most);
}

function run(internals: Internals, call: "compress" | "decompress", input: Buffer, most: number): Buffer {
  const { _mainModule: heap, _zstdClass: zstd } = internals;
  const [from, into] = [heap.dataToHeap(input), heap.malloc(most)];
  try {
    const args = [into.ptr, most, from.ptr, from.size] as const;
    const size = call === "compress" ? zstd.compress(...args, LEVEL) : zstd.decompress(...args);
    if (!zstd.isError(size)) return Buffer.from(heap.heapView({ ptr: into.ptr, size }));
    const reason = zstd.getErrorName(size);
    throw /too small/.test(reason) ? new TooLarge() : new RangeError(reason);
  } finally {
    heap.free(into);
    heap.free(from);
  }
}

// Node 20 has no zstd of its own, so this is libzstd compiled to WebAssembly.
import { TooLargeOrCorrupt } from "./output.ts";

const LEVEL = 3;

type Zstd = typeof import("@foxglove/wasm-zstd");

let loading: Promise<Zstd> | undefined;

/** The library is loaded on first use, since most batches are never decoded. */
function load(): Promise<Zstd> {
  loading ??= import("@foxglove/wasm-zstd").then(async (zstd) => {
    await zstd.isLoaded;
    return zstd;
  });
  return loading;
}

export async function packZstd(input: Buffer): Promise<Buffer> {
  return (await loadPackZstd())(input);
}

export async function loadPackZstd(): Promise<(input: Buffer) => Buffer> {
  const zstd = await load();
  return (input) => zstd.compress(input, LEVEL);
}

/**
 * Resolves with a decoder that writes in one pass into a buffer of `most` bytes. Its memory therefore does not depend
 * on the size or the window that a frame claims, and the pages that it does not write are never touched.
 */
export async function loadUnzstd(): Promise<(input: Buffer, most: number) => Buffer> {
  const zstd = await load();
  return (input, most) => {
    try {
      return zstd.decompress(input, most);
    } catch {
      throw new TooLargeOrCorrupt();
    }
  };
}

import { BrokerError } from "../api/model/errors.ts";
import type { Batch } from "./batch.ts";
import { ungzip } from "./codecs/gzip.ts";
import { unlz4 } from "./codecs/lz4.ts";
import { TooLarge, TooLargeOrCorrupt } from "./codecs/output.ts";
import { unsnappy } from "./codecs/snappy.ts";
import { loadUnzstd } from "./codecs/zstd.ts";
import { CODEC, type KafkaRecord } from "./records.ts";
import { VarintReader } from "./varints.ts";

/**
 * The most that a batch may unpack to. Encoding a batch again needs several times its size, within a pod's memory.
 */
export const MAX_UNPACKED_BYTES = 32 * 1024 * 1024;
export const MAX_RECORDS = 250_000;

type Unpack = (payload: Buffer, most: number) => Buffer;

/** By codec number. */
const UNPACK: Unpack[] = [(payload) => payload, ungzip, unsnappy, unlz4];

export async function unpackerOf(codec: number): Promise<Unpack> {
  return codec === CODEC.zstd ? loadUnzstd() : (UNPACK[codec] as Unpack);
}

/** A batch's records, with the timestamps that a consumer would see, in bounded time and memory. */
export async function decode(batch: Batch, mostBytes = MAX_UNPACKED_BYTES): Promise<KafkaRecord[]> {
  if (batch.count > MAX_RECORDS) throw refusal(batch, `: it has more than ${MAX_RECORDS} records`);
  const unpack = await unpackerOf(batch.codec);
  try {
    return parse(batch, unpack(batch.payload, mostBytes));
  } catch (error) {
    throw refusal(batch, whyUndecodable(error, mostBytes));
  }
}

/** A decoder's own message is never shown, because it may quote the payload. */
function whyUndecodable(error: unknown, mostBytes: number): string {
  const tooLarge = `: it unpacks to more than ${mostBytes / 2 ** 20} MiB`;
  if (error instanceof TooLarge) return tooLarge;
  return error instanceof TooLargeOrCorrupt ? `${tooLarge} or is corrupt` : "";
}

function refusal({ offset }: Batch, why: string): BrokerError {
  return new BrokerError("refused", `The batch at offset ${offset} cannot be decoded${why}.`);
}

function parse(batch: Batch, bytes: Buffer): KafkaRecord[] {
  const { offset: first, next, count, baseTimestamp } = batch;
  const appendTime = batch.is("appendTime") ? batch.maxTimestamp : undefined;
  const records: KafkaRecord[] = [];
  const reader = new VarintReader(bytes);
  for (let least = first; records.length < count; ) {
    const length = Number(reader.read());
    const end = reader.at + length;
    // The attributes, which no client uses.
    reader.at++;
    const delta = reader.read();
    const timestamp = delta === 0 ? baseTimestamp : BigInt.asIntN(64, baseTimestamp + BigInt(delta));
    const offset = first + Number(reader.read());
    if (end < reader.at || end > bytes.length) throw new RangeError("A record is cut short.");
    // The offset map and the checkpoint are made from these offsets, so a wrong one could skip records.
    if (offset < least || offset >= next) throw new RangeError("A record is out of place.");
    records.push({ offset, timestamp: appendTime ?? timestamp, body: bytes.subarray(reader.at, end) });
    reader.at = end;
    least = offset + 1;
  }
  if (reader.at !== bytes.length || count < 0) throw new RangeError("The count is wrong.");
  return records;
}

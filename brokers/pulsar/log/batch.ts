/** One record of a batch. */
export interface Keyed {
  key: string | undefined;
  value: Buffer;
}

const KEY_FIELD = 2;
const SIZE_FIELD = 3;
const WIRE = { varint: 0, bytes: 2 };

/** In a batch, each record is the size of its metadata, that metadata as Protocol Buffers, and then its value. */
export function splitBatch(payload: Buffer, count: number): Keyed[] {
  const records: Keyed[] = [];
  let offset = 0;
  while (records.length < count) {
    const valueStart = offset + 4 + payload.readUInt32BE(offset);
    const { key, size } = readMetadata(payload.subarray(offset + 4, valueStart));
    offset = valueStart + size;
    records.push({ key, value: payload.subarray(valueStart, offset) });
  }
  return records;
}

function readMetadata(metadata: Buffer): { key: string | undefined; size: number } {
  let offset = 0;
  function readVarint(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = metadata.readUInt8(offset++);
      value += (byte % 128) * scale;
      if (byte < 128) return value;
    }
  }
  let key: string | undefined;
  let size = 0;
  while (offset < metadata.length) {
    const tag = readVarint();
    const [field, wire] = [tag >> 3, tag & 7];
    if (wire !== WIRE.varint && wire !== WIRE.bytes) throw new RangeError("A record's metadata is not Pulsar's.");
    const value = readVarint();
    if (field === SIZE_FIELD) size = value;
    if (field === KEY_FIELD) key = metadata.toString("utf8", offset, offset + value);
    if (wire === WIRE.bytes) offset += value;
  }
  return { key, size };
}

import { z } from "zod";
import { tryParseJson } from "../../../common/json.ts";
import { BrokerError } from "../../errors.ts";
import { newerFormatError } from "../../journal.ts";
import { offsetSchema } from "../../offsets.ts";

export const FORMAT = 1;
/** Above what a link takes. A reader spends memory and a request on each. */
const MAX_PARTITIONS = 4096;

const idSchema = z.string().regex(/^[0-9a-f]{16}$/);
const settingsSchema = z.record(z.string(), z.unknown());

export const topicSchema = z.object({
  name: z.string(),
  /** Its incarnation in this bucket. */
  id: idSchema,
  records: z.enum(["kafkaBatches", "queueRecords"]),
  partitions: z.int().positive().max(MAX_PARTITIONS),
  /** Absent: for ever. */
  retentionMs: z.number().nonnegative().optional(),
  compacted: z.boolean(),
  settings: settingsSchema,
  fixedSettings: settingsSchema,
});
export type TopicDocument = z.infer<typeof topicSchema>;

/** Names a segment, at level 0, or a page of references that are one level lower. */
const refSchema = z.object({
  level: z.int().nonnegative(),
  id: idSchema,
  from: offsetSchema,
  next: offsetSchema,
  bytes: z.int().positive(),
  /** The CRC-32C of the object's first `headBytes`: a segment's head, or the whole of a page. */
  crc: z.int(),
  headBytes: z.int().positive(),
  firstTimestampMs: z.number(),
  maxTimestampMs: z.number(),
  /** Of its newest segment, by the store's clock. */
  storedAtMs: z.number(),
});
export type Ref = z.infer<typeof refSchema>;

export const pageSchema = z.object({ refs: z.array(refSchema) });

const originSchema = z.object({ topic: z.string(), id: z.string() });

export const manifestSchema = z
  .object({
    /** Rises with every write, so that no two versions have the same tag. */
    revision: z.int(),
    /** The topic that the newest records came from. */
    origin: originSchema.optional(),
    oldest: offsetSchema,
    end: offsetSchema,
    /** Objects that end here or earlier have been searched for orphans. */
    swept: offsetSchema,
    /** The last to write comes last. `next` is an offset of its origin. */
    writers: z.array(z.object({ name: z.string(), origin: originSchema, next: offsetSchema })),
    refs: z.array(refSchema),
  })
  .refine(({ oldest, end, refs }) => {
    const joined = refs.every(({ from, next }, index) => from < next && next === (refs[index + 1]?.from ?? end));
    return joined && oldest <= end && (refs[0]?.from ?? end) <= oldest;
  });
export type Manifest = z.infer<typeof manifestSchema>;

/** Says that a journal exists. The control journal's changes after each of its entries does. */
export const journalSchema = z.object({ change: z.string() });

const formatSchema = z.object({ format: z.number() });

export function encodeDocument(document: object): Buffer {
  return Buffer.from(JSON.stringify({ format: FORMAT, ...document }));
}

export function decodeDocument<T>(bytes: Buffer, schema: z.ZodType<T>, url: string): T {
  const json = tryParseJson(bytes.toString());
  const format = formatSchema.safeParse(json).data?.format ?? 0;
  if (format > FORMAT) throw newerFormatError(format, url);
  const document = format === FORMAT ? schema.safeParse(json).data : undefined;
  if (document === undefined) throw lostObject(url, "damaged");
  return document;
}

export function lostObject(url: string, how: "damaged" | "missing"): BrokerError {
  return new BrokerError("refused", `${url} is ${how}. Put it back from the bucket's latest sound version.`);
}

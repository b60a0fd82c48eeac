import { z } from "zod";
import { tryParseJson } from "../../../common/json.ts";
import { BrokerError } from "../../api/errors.ts";
import { offsetSchema } from "../../api/offsets.ts";

const FORMAT = 1;
/** Of a topic that has earlier incarnations. A release that rewrote it as format 1 would lose them. */
const INCARNATIONS_FORMAT = 2;
/** Above what a link takes. A reader spends memory and a request on each. */
const MAX_PARTITIONS = 4096;

const idSchema = z.string().regex(/^[0-9a-f]{16}$/);
const settingsSchema = z.record(z.string(), z.unknown());

const incarnationSchema = z.object({
  id: idSchema,
  records: z.enum(["kafkaBatches", "queueRecords"]),
  partitions: z.int().positive().max(MAX_PARTITIONS),
  /** Absent: for ever. */
  retentionMs: z.number().nonnegative().optional(),
  compacted: z.boolean(),
  settings: settingsSchema,
  fixedSettings: settingsSchema,
  minInSync: z.int().positive().optional(),
  origin: z.object({ cluster: z.string().optional(), id: z.string(), deleted: z.literal(true).optional() }).optional(),
});

export const topicSchema = incarnationSchema.extend({
  name: z.string(),
  /** Oldest first. `endedAtMs` is by the store's clock. */
  earlier: z.array(incarnationSchema.extend({ endedAtMs: z.number() })).optional(),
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
  /** The latest time after which any of its records is known to have reached the origin. */
  arrivedAfterMs: z.number().optional(),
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

export function encodeTopic(topic: TopicDocument): Buffer {
  return encodeDocument({ format: topic.earlier ? INCARNATIONS_FORMAT : FORMAT, ...topic });
}

/** A copy of another topic's object must not steer a link to that topic, so the name is checked too. */
export function decodeTopic(bytes: Buffer, name: string, url: string): TopicDocument {
  return decodeDocument(bytes, topicSchema.extend({ name: z.literal(name) }), url, INCARNATIONS_FORMAT);
}

export function decodeDocument<T>(bytes: Buffer, schema: z.ZodType<T>, url: string, newestFormat = FORMAT): T {
  const json = tryParseJson(bytes.toString());
  const format = formatSchema.safeParse(json).data?.format ?? 0;
  if (format > newestFormat) throw newerObject(url, format, newestFormat);
  const document = format >= FORMAT ? schema.safeParse(json).data : undefined;
  if (document === undefined) throw lostObject(url, "damaged");
  return document;
}

export function newerObject(url: string, format: number, newestFormat: number): BrokerError {
  const message = `${url} has format ${format} and this release reads up to format ${newestFormat}. Upgrade Understudy.`;
  return new BrokerError("newerFormat", message);
}

export function lostObject(url: string, how: "damaged" | "missing"): BrokerError {
  return new BrokerError("refused", `${url} is ${how}. Put it back from the bucket's latest sound version.`);
}

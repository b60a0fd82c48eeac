import { z } from "zod";
import { tryParseJson } from "../../../common/json.ts";
import { BrokerError } from "../../api/model/errors.ts";
import { offsetSchema } from "../../api/model/offsets.ts";

const FORMAT = 1;
/**
 * The format of a topic with earlier incarnations. An older release must refuse it, since a rewrite would lose them.
 */
const INCARNATIONS_FORMAT = 2;
/** More than a link allows. The limit exists because a reader spends memory and a request on each partition. */
const MAX_PARTITIONS = 4096;

const idSchema = z.string().regex(/^[0-9a-f]{16}$/);
const settingsSchema = z.record(z.string(), z.unknown());

const incarnationSchema = z.object({
  id: idSchema,
  records: z.enum(["kafkaBatches", "queueRecords"]),
  partitions: z.int().positive().max(MAX_PARTITIONS),
  /** Absent if segments are kept for ever. */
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
  /** When the newest segment under this reference was uploaded, by the store's clock. */
  storedAtMs: z.number(),
  /** The latest time after which any of its records is known to have reached the origin. */
  arrivedAfterMs: z.number().optional(),
  /** Its records all lie below this offset on the origin. Absent if an earlier release stored it. */
  originNext: offsetSchema.optional(),
});
export type Ref = z.infer<typeof refSchema>;

export const pageSchema = z.object({ refs: z.array(refSchema) });

const originSchema = z.object({ topic: z.string(), id: z.string() });

export const manifestSchema = z
  .object({
    /** Rises with every write, so that no two versions of the manifest have the same ETag. */
    revision: z.int(),
    /** The topic that the newest records came from. */
    origin: originSchema.optional(),
    oldest: offsetSchema,
    end: offsetSchema,
    /** Objects that end here or earlier have been searched for orphans. */
    swept: offsetSchema,
    /** The most recent writer comes last. `next` is the source offset below which the writer's records are stored. */
    writers: z.array(z.object({ name: z.string(), origin: originSchema, next: offsetSchema })),
    refs: z.array(refSchema),
  })
  .refine(({ oldest, end, refs }) => {
    const isContiguous = refs.every(({ from, next }, index) => from < next && next === (refs[index + 1]?.from ?? end));
    return isContiguous && oldest <= end && (refs[0]?.from ?? end) <= oldest;
  });
export type Manifest = z.infer<typeof manifestSchema>;

/** The groups' positions in one partition at one time, in the bucket's offsets. */
export const positionsSchema = z.object({
  groups: z.array(z.object({ name: z.string(), offset: offsetSchema, metadata: z.string().nullable() })),
});

/** The marker object that says that a journal exists. The control journal's marker changes after each entry's write. */
export const journalSchema = z.object({ change: z.string() });

const formatSchema = z.object({ format: z.number() });

export function encodeDocument(document: object): Buffer {
  return Buffer.from(JSON.stringify({ format: FORMAT, ...document }));
}

export function encodeTopic(topic: TopicDocument): Buffer {
  return encodeDocument({ format: topic.earlier ? INCARNATIONS_FORMAT : FORMAT, ...topic });
}

/**
 * Also checks the name inside the object, so that a copy of another topic's object cannot point a link at that topic.
 */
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

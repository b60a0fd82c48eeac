// The schemas are lazy, so that an operator which nobody has asked spends no memory on them.
import { z } from "zod";
import { count, GROUP, time } from "./common.ts";

/** On a ReplicationLink. Each new value starts a verification, and removing it ends one that is under way. */
export const VERIFY_ANNOTATION = `${GROUP}/verify`;

/** The annotation's value, as JSON. */
export const verifyRequestSchema = z.lazy(() =>
  z.strictObject({
    /** Makes the value differ from that of an earlier request. */
    time: z.string(),
    topics: z.array(z.string()).optional(),
    /** Compares only about this many of each partition's newest records. */
    sample: z.int().positive().optional(),
    /** How long a record or a position may take to reach the standby. */
    waitSeconds: z.number().min(1).max(3600).default(30),
  }),
);
export type VerifyRequest = z.infer<typeof verifyRequestSchema>;

/** Worst first. */
export const VERDICTS = ["different", "unknown", "same"] as const;
export type Verdict = (typeof VERDICTS)[number];

/** In the order in which they are listed. */
export const FINDING_KINDS = [
  "missing",
  "changed",
  "doubled",
  "extra",
  "keyDiffers",
  "positionAhead",
  "positionMissing",
  "setting",
  "right",
  "positionBehind",
  "notCopiedYet",
  "notCompared",
] as const;

export const findingSchema = z.lazy(() =>
  z.object({
    result: z.enum(["different", "unknown"]).describe("`unknown` means that no comparison could be made."),
    kind: z.enum(FINDING_KINDS).describe("What was found."),
    topic: z.string().optional().describe("The topic concerned."),
    partition: count.optional().describe("The partition concerned."),
    group: z.string().optional().describe("The consumer group concerned."),
    cluster: z.string().optional().describe("The cluster on which `offset` is."),
    offset: count.optional().describe("The first record concerned, or the group's position."),
    records: count.optional().describe("How many records or keys of the partition are concerned."),
    message: z.string().describe("The finding, in words. It never contains a key or a value."),
  }),
);
export type Finding = z.infer<typeof findingSchema>;

const sideTally = z.lazy(() =>
  z.object({
    records: count.describe("The records that were compared. Of a compacted topic, those that were read."),
    hash: z
      .string()
      .optional()
      .describe("A hash of those records in any order, with a secret salt for this run. Absent for a compacted topic."),
  }),
);

export const partitionResultSchema = z.lazy(() =>
  z.object({
    topic: z.string().describe("The topic."),
    partition: count.describe("The partition."),
    result: z.enum(VERDICTS).describe("Whether its records, or a compacted topic's values, agree."),
    source: sideTally.optional().describe("What the serving side has. Absent if it could not be read."),
    target: sideTally.optional().describe("What the other side has."),
  }),
);
export type PartitionResult = z.infer<typeof partitionResultSchema>;

export const leftOutSchema = z.lazy(() =>
  z.object({
    outsideSample: count.optional().describe("Offsets on the serving side that are older than the sample."),
    positionsOutsideSample: count.optional().describe("Positions among those offsets."),
    beforeLink: count.optional().describe("Offsets from before the link, which `from: attach` or `adopt` leave alone."),
    expired: count.optional().describe("Offsets whose records the other side has since expired or purged."),
    diverted: count.optional().describe("Stranded records that were found in a topic of diverted records."),
    dealtWith: count.optional().describe("Records taken for diverted ones that were since delivered or discarded."),
    repeated: count.optional().describe("Second copies that a move left."),
    keyless: count.optional().describe("Records without a key in a compacted topic."),
  }),
);
export type LeftOut = z.infer<typeof leftOutSchema>;

export const comparedSchema = z.lazy(() =>
  z.object({
    percent: count.describe("How far the reading has got."),
    partitions: count.describe("The partitions that have been compared."),
    records: count.describe("The records that have been read, on both sides together."),
    positions: count.describe("The groups' positions that have been compared, one for each group and partition."),
  }),
);
export type Compared = z.infer<typeof comparedSchema>;

export const verificationStatus = z
  .lazy(() =>
    z.object({
      request: z.string().describe("A digest of the annotation that asked for it."),
      result: z.enum(VERDICTS).optional().describe("Absent while it is under way."),
      message: z.string().optional().describe("What it is doing or waiting for."),
      direction: z.string().optional().describe("The link's direction when it began."),
      flow: count.optional().describe("The link's flow when it began. A move ends the verification."),
      sample: count.optional().describe("How many of each partition's newest records it compares. Absent for all."),
      startTime: time.describe("When it began."),
      heardTime: time.optional().describe("When the verifier's pod last reported."),
      heardVersion: count.optional().describe("Identifies that report."),
      endTime: time.optional().describe("When it ended."),
      compared: comparedSchema.optional().describe("Its progress."),
      leftOut: leftOutSchema.optional().describe("What is on one side only for a good reason, or was not asked for."),
      notes: z.array(z.string()).optional().describe("What else it did not set out to compare."),
      findings: z
        .array(findingSchema)
        .optional()
        .describe("The first hundred findings, differences first. Only one stays once the request is removed."),
      moreFindings: count.optional().describe("How many findings are not listed."),
      partitions: z
        .array(partitionResultSchema)
        .optional()
        .describe(
          "The first 2,000 partitions, worst first. They stay until the request is removed, at most 5 minutes.",
        ),
      needsCleanup: z.boolean().optional().describe("Set until the verifier's pod and users are gone."),
    }),
  )
  .optional()
  .describe("The last run of `kubectl understudy verify`.");
export type Verification = NonNullable<z.infer<typeof verificationStatus>>;

export function worstOf(results: readonly { result: Verdict }[]): Verdict {
  return VERDICTS.find((verdict) => results.some(({ result }) => result === verdict)) ?? "same";
}

/** Differences come first, and those in records before the others. The sort keeps the order of topics. */
export function byGravity(left: Finding, right: Finding): number {
  const rank = ({ kind }: Finding): number =>
    Math.max(FINDING_KINDS.indexOf(kind), FINDING_KINDS.indexOf("keyDiffers"));
  return VERDICTS.indexOf(left.result) - VERDICTS.indexOf(right.result) || rank(left) - rank(right);
}

// What the operator and the verifier's pod tell each other: the orders in its Secret, and its report in a journal.
// The schemas are lazy, so that an operator which has verified nothing spends no memory on them.
import { z } from "zod";
import { connectionSchema } from "../brokers/api/model/connection.ts";
import { offsetSchema } from "../brokers/api/model/offsets.ts";
import { comparedSchema, findingSchema, leftOutSchema, partitionResultSchema } from "../crds/schema/verification.ts";

export const ORDERS_FILE = "orders.json";
export const MAX_FINDINGS = 100;

const topicSideSchema = z.lazy(() =>
  z.object({
    id: z.string(),
    /** By partition, where the present flow began. In a topic that has never moved, earlier records are not the link's. */
    flowStarts: z.array(offsetSchema),
  }),
);

/** All that the verifier is told of a topic. None of it is a checkpoint, or comes from an offset map. */
const verifiedTopicSchema = z.lazy(() =>
  z.object({
    name: z.string(),
    source: topicSideSchema,
    target: topicSideSchema,
    /** How long the target keeps a record for certain. Absent if it may remove one of any age, as for a cap on size. */
    keptMs: z.number().optional(),
    compacted: z.boolean().optional(),
    /** Whether the topic was in the flow before this one too. */
    hasMoved: z.boolean().optional(),
    /** By partition, the target offset below which unreplicated writes have been recovered. */
    recoveredBelow: z.array(offsetSchema),
    /** Whether the source has a topic with this one's diverted records. */
    hasDiverted: z.boolean().optional(),
  }),
);
export type VerifiedTopic = z.infer<typeof verifiedTopicSchema>;

const clusterSchema = z.lazy(() => z.object({ name: z.string(), connection: connectionSchema }));

export const verifierOrdersSchema = z.lazy(() =>
  z.object({
    format: z.literal(1),
    /** Names this run in the reports. */
    run: z.string(),
    source: clusterSchema,
    target: clusterSchema,
    /** Where on the target the reports go, and the private key that signs them. */
    report: z.object({ topic: z.string(), key: z.string(), signingKey: z.base64url().length(43) }),
    topics: z.array(verifiedTopicSchema),
    /** Says which topics cannot be compared now, and why. */
    skipped: z.array(findingSchema),
    /** Patterns for the groups whose positions the link syncs. */
    groups: z.array(z.string()),
    /** The groups in which the operator has seen positions. A login that is not shown one of them lacks a right. */
    expectedGroups: z.array(z.string()),
    twoWay: z.boolean(),
    writerSeed: z.string(),
    lastGeneration: z.int(),
    /** Whether the link's spec says that it began beside records which it was not to copy. */
    leavesOldRecords: z.boolean(),
    /** How many records the link has diverted in its whole life, less those held for compacted or skipped topics. */
    diverted: z.int(),
    sample: z.int().optional(),
    waitMs: z.number(),
    maxBytesPerSecond: z.number().optional(),
  }),
);
export type VerifierOrders = z.infer<typeof verifierOrdersSchema>;

const outcomeSchema = z.lazy(() =>
  z.object({
    leftOut: leftOutSchema,
    findings: z.array(findingSchema),
    moreFindings: z.int(),
    partitions: z.array(partitionResultSchema),
  }),
);
export type VerifierOutcome = z.infer<typeof outcomeSchema>;

export const verifierReportSchema = z.lazy(() =>
  z.object({
    run: z.string(),
    message: z.string(),
    compared: comparedSchema,
    /** Present in the last report. */
    outcome: outcomeSchema.optional(),
  }),
);
export type VerifierReport = z.infer<typeof verifierReportSchema>;

/** The key of the report, in the link's own progress journal. `link` is `namespace/name`. */
export function verifierReportKey(link: string): string {
  return `verification/${link}`;
}

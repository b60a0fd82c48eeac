import { z } from "zod";
import { grantSchema } from "../brokers/api/broker.ts";
import { offsetSchema, offsetsSchema, type PartitionId, partitionId, spanSchema } from "../brokers/api/offsets.ts";
import { range } from "../common/collections.ts";
import { withStoredKeys } from "../common/stored-keys.ts";
import { drillSchema, LINK_MODES, rebuildSchema } from "../crds/schema/link-status.ts";
import { lossesSchema } from "./losses.ts";
import { nativeRecordSchema } from "./native-record.ts";
import { topicPurgesSchema } from "./purges.ts";
import { recoveredTopicSchema } from "./recovered-topics.ts";

const flowTopicSchema = withStoredKeys(
  z.object({
    name: z.string(),
    /** Tells this stay in the flow from an earlier one of the same topics. */
    generation: z.int(),
    partitions: z.int(),
    /** The topic's identity on each side, pinned when it joined the flow. */
    sourceId: z.string(),
    targetId: z.string(),
    startPolicy: z.enum(["unconsumed", "earliest", "attach"]),
    /** Where brokers copy by themselves from `attach`: when they were first seen to. The target may lack what is older. */
    attachedMs: z.number().optional(),
    /** Set until the replicator has its rights on a topic that joined a running flow. The pods leave it alone meanwhile. */
    awaitsRights: z.literal(true).optional(),
    native: nativeRecordSchema.optional(),
    compacted: z.boolean().optional(),
    /** How long the source keeps a tombstone. Present only if its broker is known to compact the topic. */
    deleteRetentionMs: z.number().optional(),
    /** For a compacted topic after a planned move, a time before which nothing that the flow copies was written. */
    drainedAtMs: z.number().optional(),
    /** In a restore, the source's ends when it joined, by partition. Nothing past them is copied. */
    ends: z.array(offsetSchema).optional(),
    /** The source's settings that would spoil copies. The target gets them when it takes over. */
    deferredSettings: z.record(z.string(), z.unknown()).optional(),
    /** On a log, this topic's stay in the flow before, which this one carries on from. With `copyBack`, its copies are no echoes. */
    earlier: withStoredKeys(
      z.object({ generation: z.int(), reversed: z.boolean(), copyBack: z.boolean().optional() }),
      { generation: "join" },
    ).optional(),
  }),
  { generation: "join", startPolicy: "from", deferredSettings: "withheld" },
);
export type FlowTopic = z.infer<typeof flowTopicSchema>;

/** Copying in one direction, from when the link starts or turns round until it next turns. */
const flowSchema = withStoredKeys(
  z.object({
    id: z.int(),
    from: z.string(),
    to: z.string(),
    topics: z.array(flowTopicSchema),
    /** The last join number given out. None is used twice. */
    lastGeneration: z.int(),
    /** The source offsets below which the flow copies nothing. */
    sourceStartOffsets: offsetsSchema,
    /** The target's ends before the flow wrote to it. */
    targetStartOffsets: offsetsSchema,
    /** On a log, the cut and the last memo of the flow before. */
    earlier: z
      .record(
        z.string(),
        withStoredKeys(z.object({ targetStartOffset: offsetSchema, driverState: z.unknown().optional() }), {
          targetStartOffset: "cut",
          driverState: "memo",
        }),
      )
      .optional(),
    /** The target offsets below which foreign records have been listed as stranded. */
    strandedListedUpTo: offsetsSchema,
    /** The compacted partitions that may have differed when the flow began, each with what was stranded on the target. */
    diverged: z.record(z.string(), z.array(spanSchema)).optional(),
  }),
  { lastGeneration: "joins", sourceStartOffsets: "start", targetStartOffsets: "cut", strandedListedUpTo: "claimed" },
);
export type Flow = z.infer<typeof flowSchema>;

/** Records that exist only on the flow's target, and are owed to its source. */
const strandedSchema = z.object({
  id: z.string(),
  partition: z.string(),
  from: offsetSchema,
  to: offsetSchema,
  /** The topic on the serving side that receives them. */
  into: z.string(),
  /** Whether that side's own consumers may have finished with some before it was fenced. */
  maybeConsumed: z.boolean(),
  /** Set if those that break no key's order go to their own topic instead. It had `partitions` when the sides parted. */
  inOrder: z.object({ partitions: z.int() }).optional(),
  /** Set if the topic is capped by size, so that newer copies could push them out. */
  capped: z.literal(true).optional(),
  /** Set if they were diverted before, and are now read from a partition of the same number in this topic. */
  reads: z.object({ side: z.enum(["source", "target"]), topic: z.string(), id: z.string() }).optional(),
  /** When the range was listed, the end of the partition that delivered records go to. */
  after: offsetSchema.optional(),
  /** Set if it begins at the earlier flow's checkpoint, so that its first records may have been copied after all. */
  resumes: withStoredKeys(z.object({ logVersion: z.number().optional() }), { logVersion: "stamp" }).optional(),
});
export type Stranded = z.infer<typeof strandedSchema>;

/** A topic on one side that matches the link and is not its to copy. */
const unlinkedTopicSchema = z.discriminatedUnion("kind", [
  /** It appeared on a standby. `users` reached it by a prefix before that side last served, so no move gave them that. */
  z.object({ kind: z.literal("own"), on: z.string(), name: z.string(), users: z.array(z.string()) }),
  /** The copy of a topic that has left the flow. `written` is the sum of its ends. */
  z.object({ kind: z.literal("leftover"), on: z.string(), name: z.string(), id: z.string(), written: offsetSchema }),
]);
export type UnlinkedTopic = z.infer<typeof unlinkedTopicSchema>;

/** An application's topic that has diverted records. */
const divertedSchema = z.object({
  topic: z.string(),
  /** Records are added only while it is `held`. */
  state: z.enum(["held", "delivering", "removing"]),
  /** The users whose rights on `topic` are repeated on the topic that holds the records. Saved before any is given. */
  readers: z.array(z.string()),
});
export type Diverted = z.infer<typeof divertedSchema>;

const totalsSchema = z.object({
  stranded: z.int(),
  recovered: z.int(),
  diverted: z.int().optional(),
  overtaken: z.int().optional(),
  alreadyConsumed: z.int(),
  dropped: z.int(),
  skipped: z.int(),
  replacedTopics: z.int(),
  /** The topics that the losses above were in, as far as that is known. */
  losses: lossesSchema.optional(),
  repaired: z.int().optional(),
  keyless: z.int().optional(),
});
export type Totals = z.infer<typeof totalsSchema>;

const drillRecordSchema = drillSchema.extend({ resumeBy: z.string(), lostBefore: z.int().optional() });
export type DrillRecord = z.infer<typeof drillRecordSchema>;

/** A link's entry in the control journal: the facts that the operator keeps, and the replicator's orders. */
export const linkRecordSchema = withStoredKeys(
  z.object({
    /** The highest plan epoch that the link has acted on. */
    epoch: z.int(),
    serving: z.string(),
    /** Absent for a standby. */
    mode: z.enum(LINK_MODES).exclude(["standby"]).optional(),
    /** `uid` is the link's: another of the same name is another restore. */
    restore: z
      .object({
        uid: z.string(),
        untilMs: z.number().optional(),
        done: z.literal(true).optional(),
        copied: z.int().optional(),
        leftOut: z.int().optional(),
        /** What else a person should know of the result, in sentences. */
        notes: z.array(z.string()).optional(),
      })
      .optional(),
    /** The applications' rights to write to a read replica: saved before they are taken. */
    suspendedGrants: z.array(grantSchema).optional(),
    /** Sets the link's writers apart from those of any other link, past or present. */
    writerSeed: z.string(),
    /** By name, the identities of the clusters on which the flow's topics were pinned. */
    identities: z.record(z.string(), z.string()),
    /** The public keys whose progress entries count. */
    signers: z.array(z.string()),
    flow: flowSchema,
    /** The epoch of the move that stopped the flow. */
    sealedBy: z.int().optional(),
    /** Set once that move has reached Promote. Only a turn then lifts the seal, whatever becomes of the plan. */
    reversalPending: z.literal(true).optional(),
    /** The epoch of the move that asks for a drain. Written only once the source is fenced. */
    drainFor: z.int().optional(),
    /** How long the source must then be quiet, where the fence cannot stop its writers at once. */
    quietMs: z.number().optional(),
    stranded: z.array(strandedSchema),
    diverted: z.array(divertedSchema).optional(),
    /** On a log, where each side still contains stranded records that a group could read again after a move. */
    recoveredTopics: z.array(recoveredTopicSchema).optional(),
    /** The topics whose `<topic>.stranded` on that cluster has been listed for copying to the diverted records. */
    collected: z.array(z.object({ on: z.string(), topic: z.string() })).optional(),
    /** The last few records that were overtaken during their delivery. */
    overtaken: z.array(z.object({ cluster: z.string(), partition: z.string(), offset: offsetSchema })).optional(),
    unlinkedTopics: z.array(unlinkedTopicSchema).optional(),
    /**
     * What the link had under a release whose patterns left nothing out: the topics that it goes on copying although a
     * pattern would now pass over them, and the `<topic>.stranded` that it made. Absent until that has been looked into.
     */
    upgraded: z.object({ topics: z.array(z.string()), diversions: z.array(z.string()) }).optional(),
    /** The topics that a turn found gone or replaced, and went on without. */
    blockedTopics: z.array(z.object({ topic: flowTopicSchema, reason: z.string(), message: z.string() })).optional(),
    /** Of earlier flows and finished recoveries. The current ones count in the progress journal. */
    totals: totalsSchema,
    /** For each waiver that names only a topic, how much that topic had lost when the waiver was first seen. */
    waivedLosses: z.array(z.object({ reason: z.string(), topic: z.string(), count: z.int() })).optional(),
    purges: z.array(topicPurgesSchema).optional(),
    /** The shortest retention on the serving side, kept to say when stranded records expire. Absent if size can cut it short. */
    retentionMs: z.number().optional(),
    /** Newest first. */
    drills: z.array(drillRecordSchema).optional(),
    rebuilds: z.array(rebuildSchema).optional(),
    settings: z.object({
      groups: z.array(z.string()),
      /** Set on a log while a plan keeps the application off the standby. A position that advances there is then put back. */
      standbyFenced: z.literal(true).optional(),
      replicas: z.int(),
      lanes: z.int(),
      maxInFlight: z.int(),
      compression: z.enum(["none", "zstd"]),
      maxBytesPerSecond: z.int().optional(),
      paused: z.object({ until: z.string().optional() }).optional(),
      skip: z.array(z.object({ partition: z.string(), offset: offsetSchema })),
    }),
  }),
  {
    suspendedGrants: "withheldRights",
    writerSeed: "mark",
    reversalPending: "turnOwed",
    unlinkedTopics: "apart",
    blockedTopics: "heldBack",
  },
);
export type LinkRecord = z.infer<typeof linkRecordSchema>;

/** `link` is `namespace/name`. */
export function linkRecordKey(link: string): string {
  return `link/${link}`;
}

/** The topics that the link answers for: those of its flow, and those held back from it. */
export function linkedTopicNames({ flow, blockedTopics = [] }: LinkRecord): string[] {
  return [...flow.topics, ...blockedTopics.map(({ topic }) => topic)].map(({ name }) => name);
}

export function partitionsOf(topic: { name: string; partitions: number }): PartitionId[] {
  return range(0, topic.partitions).map((index) => partitionId(topic.name, index));
}

/** A checkpoint holds only for the pair of topics that it was taken on, and only until they leave the flow. */
export function topicIdsOf(topic: FlowTopic): string {
  return `${topic.sourceId}>${topic.targetId}#${topic.generation}`;
}

export function isPaused(paused: { until?: string | undefined } | undefined, nowMs: number): boolean {
  return paused !== undefined && (paused.until === undefined || nowMs < Date.parse(paused.until));
}

import { z } from "zod";
import { grantSchema } from "../brokers/api/access.ts";
import {
  offsetSchema,
  offsetsSchema,
  type PartitionId,
  partitionId,
  spanSchema,
} from "../brokers/api/model/offsets.ts";
import { inheritanceSchema } from "../brokers/api/pipe/position-sync.ts";
import { range } from "../common/collections.ts";
import { withStoredKeys } from "../common/stored-keys.ts";
import { nativeRecordSchema } from "./native-record.ts";
import { topicPurgesSchema } from "./purges.ts";
import { recoveredTopicSchema } from "./recovered-topics.ts";

const earlierTopicSchema = withStoredKeys(
  z.object({
    generation: z.int(),
    /** Whether the earlier flow ran in the opposite direction. */
    reversed: z.boolean(),
    /** Set if the earlier flow's own writes are copied back too, to keep the order of a compacted topic's keys. */
    copyBack: z.boolean().optional(),
    /** The generations before that one, back to the last flow that drained. Their writes may not all have been passed. */
    older: z.array(z.int()).optional(),
  }),
  { generation: "join" },
);

const carriedChildSchema = z.object({
  name: z.string(),
  delayMs: z.number(),
  /** Changes whenever the target's child may have missed some of its parent's records. */
  feed: z.string(),
  /** The child's ends on the target when its parent joined, by partition. */
  targetStartOffsets: z.array(offsetSchema),
  /** Set once it is no longer to be carried, until it is detached on the target and the replicator's grants are gone. */
  leaving: z.literal(true).optional(),
});
/** A topic that each side's broker feeds from a linked topic. Only its consumers' progress is copied. */
export type CarriedChild = z.infer<typeof carriedChildSchema>;

const flowTopicSchema = withStoredKeys(
  z.object({
    name: z.string(),
    /** A topic gets a new generation each time that it joins a flow, so that no older checkpoint applies to it. */
    generation: z.int(),
    partitions: z.int(),
    /** The ids that the topic had on each side when it joined. Another id means that the topic was created again. */
    sourceId: z.string(),
    targetId: z.string(),
    startPolicy: z.enum(["unconsumed", "earliest", "attach"]),
    /** With `attach`, the versions that the source's logs had at the flow's start offsets, by partition. */
    startVersions: z.array(z.int()).optional(),
    /** When brokers that copy from `attach` were first seen copying. The target may lack older records. */
    attachedMs: z.number().optional(),
    /** Set on a topic that joined a running flow, until the replicator has its grants. The pods skip it meanwhile. */
    awaitsRights: z.literal(true).optional(),
    native: nativeRecordSchema.optional(),
    children: z.array(carriedChildSchema).optional(),
    /**
     * For a topic that joined again for its children's sake: by partition, how far the generation before had looked for
     * unreplicated writes on the target, and its driver state. The search goes on from there, below the start offsets.
     */
    audited: z.array(z.object({ checked: offsetSchema, driverState: z.unknown().optional() })).optional(),
    /** On a queue, by partition, what the topic's generation in the previous flow has left to this one. */
    inheritance: z.array(inheritanceSchema.nullable()).optional(),
    compacted: z.boolean().optional(),
    /** How long the source keeps a tombstone. Present only if its broker is known to compact the topic. */
    deleteRetentionMs: z.number().optional(),
    /** For a compacted topic after a planned move, a time before which nothing that the flow copies was written. */
    drainedAtMs: z.number().optional(),
    /** In a restore, the source's ends when the topic joined, by partition. Nothing past them is copied. */
    ends: z.array(offsetSchema).optional(),
    /** The source's settings that would spoil copies. The target gets them when it takes over. */
    deferredSettings: z.record(z.string(), z.unknown()).optional(),
    /** On a log, the topic's generation in the previous flow, from which this generation continues. */
    earlier: earlierTopicSchema.optional(),
  }),
  { generation: "join", startPolicy: "from", deferredSettings: "withheld" },
);
/** A linked topic: one that a flow copies. */
export type FlowTopic = z.infer<typeof flowTopicSchema>;

const predecessorSchema = z.object({
  generation: z.int(),
  /** For the writer of a stranded range, the range's id and the offsets that were not known to be recovered. */
  range: z.object({ id: z.string(), from: offsetSchema, to: offsetSchema }).optional(),
  /** The end of the partition before the writer first wrote to it. */
  after: offsetSchema,
  driverState: z.unknown().optional(),
  /** For a writer of diverted records, the id of the topic that `driverState` is about. */
  topicId: z.string().optional(),
});
/** A writer of an earlier flow, as of its last checkpoint. See predecessors.ts. */
export type Predecessor = z.infer<typeof predecessorSchema>;

const earlierPartitionSchema = withStoredKeys(
  z.object({
    targetStartOffset: offsetSchema,
    driverState: z.unknown().optional(),
    /** The writers in the present flow's direction, other than the earlier flow's own. */
    predecessors: z.array(predecessorSchema).optional(),
  }),
  { targetStartOffset: "cut", driverState: "memo" },
);

const flowSchema = withStoredKeys(
  z.object({
    id: z.int(),
    from: z.string(),
    to: z.string(),
    topics: z.array(flowTopicSchema),
    /** The last topic generation that was given out, in this flow or an earlier one. None is used twice. */
    lastGeneration: z.int(),
    /** The source offsets below which the flow copies nothing. */
    sourceStartOffsets: offsetsSchema,
    /** The target's ends before the flow wrote to it. */
    targetStartOffsets: offsetsSchema,
    /** On a log, by partition, the previous flow's start offset on its target and its last driver state. */
    earlier: z.record(z.string(), earlierPartitionSchema).optional(),
    /** The target offsets below which unreplicated writes have been listed as stranded. */
    strandedListedUpTo: offsetsSchema,
    /** The compacted partitions that may have differed when the flow began, each with its stranded offsets. */
    diverged: z.record(z.string(), z.array(spanSchema)).optional(),
  }),
  { lastGeneration: "joins", sourceStartOffsets: "start", targetStartOffsets: "cut", strandedListedUpTo: "claimed" },
);
/** A link's copying in one direction, from when the link starts or reverses until it next reverses. */
export type Flow = z.infer<typeof flowSchema>;

const strandedSchema = z.object({
  id: z.string(),
  partition: z.string(),
  from: offsetSchema,
  to: offsetSchema,
  /** The topic on the serving side that receives the records. */
  into: z.string(),
  /** Whether the standby's own consumers may have finished with some of the records before it was fenced. */
  maybeConsumed: z.boolean(),
  /**
   * Set if the records that break no key's order go to their own topic instead of `into`. That topic had `partitions`
   * when the two sides diverged.
   */
  inOrder: z.object({ partitions: z.int() }).optional(),
  /** Set if the topic is capped by size, so that newer copies could push the records out. */
  capped: z.literal(true).optional(),
  /** Set if the records were diverted before, and are now read from the partition of the same number in this topic. */
  reads: z.object({ side: z.enum(["source", "target"]), topic: z.string(), id: z.string() }).optional(),
  /** The end of the partition that delivered records go to, at the time when the range was listed. */
  after: offsetSchema.optional(),
  /** Set if the range begins at the previous flow's checkpoint, so its first records may have been copied after all. */
  resumes: withStoredKeys(z.object({ logVersion: z.number().optional() }), { logVersion: "stamp" }).optional(),
  /** The other writers that may have delivered some of the records, and those that may have diverted some. */
  predecessors: z.array(predecessorSchema).optional(),
  diverters: z.array(predecessorSchema).optional(),
  /** Where the serving side's partition parted from these records, if that was before the flow's start offset. */
  since: offsetSchema.optional(),
});
/** A range of records that exist only on the flow's target, and are still to be recovered to its source. */
export type Stranded = z.infer<typeof strandedSchema>;

const unlinkedTopicSchema = z.discriminatedUnion("kind", [
  /**
   * A standby-local topic: it was created on the side `on` while that was the standby. `users` could already reach it
   * by a prefix before that side last served, so their grants did not come from a move.
   */
  z.object({ kind: z.literal("own"), on: z.string(), name: z.string(), users: z.array(z.string()) }),
  /** An orphaned copy: its topic has left the flow. `written` is the sum of its ends, which shows any later write. */
  z.object({ kind: z.literal("leftover"), on: z.string(), name: z.string(), id: z.string(), written: offsetSchema }),
]);
/** A topic on one side that the link's spec selects, and that the link must nevertheless not copy. */
export type UnlinkedTopic = z.infer<typeof unlinkedTopicSchema>;

const divertedSchema = z.object({
  topic: z.string(),
  /** Records are added only in the state `held`, in which they wait for a person. */
  state: z.enum(["held", "delivering", "removing"]),
  /** The users whose grants on `topic` are repeated on the topic of diverted records. Saved before any is granted. */
  readers: z.array(z.string()),
});
/** An application's topic that has diverted records. */
export type Diverted = z.infer<typeof divertedSchema>;

/**
 * The part of a link record that says what is being copied, and what is still to be recovered or put right. It follows
 * from what the operator observes on the brokers, and is computed by the work of the link's phase.
 */
export const flowStateSchema = z.object({
  /** By name, the identities that the two clusters had when the flow's topics were linked. */
  identities: z.record(z.string(), z.string()),
  flow: flowSchema,
  /** By the side that a flow has copied from, the generation of the Remote's users when the last such flow ended. */
  retiredUsers: z.record(z.string(), z.string()).optional(),
  stranded: z.array(strandedSchema),
  diverted: z.array(divertedSchema).optional(),
  /** On a log, where each side still contains stranded records that a group could read again after a move. */
  recoveredTopics: z.array(recoveredTopicSchema).optional(),
  /** The topics whose `<topic>.stranded` on that cluster has been listed for copying to the diverted records. */
  collected: z.array(z.object({ on: z.string(), topic: z.string() })).optional(),
  unlinkedTopics: z.array(unlinkedTopicSchema).optional(),
  /**
   * What the link had under a release whose patterns left nothing out: the topics that it goes on copying although a
   * pattern would now skip them, and the `<topic>.stranded` that it made. Absent until both sides have been read.
   */
  upgraded: z.object({ topics: z.array(z.string()), diversions: z.array(z.string()) }).optional(),
  /** The topics that a reversal found gone or replaced, and went on without. */
  blockedTopics: z.array(z.object({ topic: flowTopicSchema, reason: z.string(), message: z.string() })).optional(),
  /** The ledger of the applications' grants to write to a read replica. Each is saved before it is revoked. */
  suspendedGrants: z.array(grantSchema).optional(),
  purges: z.array(topicPurgesSchema).optional(),
  /**
   * The shortest retention on the serving side, kept to say when stranded records expire. Absent if a cap on size can
   * remove records sooner.
   */
  retentionMs: z.number().optional(),
});
export type FlowState = z.infer<typeof flowStateSchema>;

export function carriedChildren({ children = [] }: FlowTopic): CarriedChild[] {
  return children.filter(({ leaving }) => !leaving);
}

/** The topics that the replicator reads for a linked topic: itself and its carried children. */
export function namesRead(topic: FlowTopic): string[] {
  return [topic, ...carriedChildren(topic)].map(({ name }) => name);
}

/** The topics that the link answers for: those of its flow, those that are blocked from it, and their children. */
export function linkedTopicNames({ flow, blockedTopics = [] }: FlowState): string[] {
  const names: string[] = [];
  for (const { name, children = [] } of [...flow.topics, ...blockedTopics.map(({ topic }) => topic)])
    names.push(name, ...children.map((child) => child.name));
  return names;
}

export function partitionsOf(topic: { name: string; partitions: number }): PartitionId[] {
  return range(0, topic.partitions).map((index) => partitionId(topic.name, index));
}

/** A checkpoint is valid only for the topic ids and the topic generation that it was taken on. */
export function topicIdsOf(topic: FlowTopic): string {
  return `${topic.sourceId}>${topic.targetId}#${topic.generation}`;
}

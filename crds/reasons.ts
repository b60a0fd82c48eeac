import type { LinkState } from "./schema/link-status.ts";
import type { StepName } from "./schema/plan.ts";

/**
 * The reasons that Understudy writes to conditions, risks and Events, by subject. Users' alerts and waivers match
 * these names, so none is ever renamed.
 */
export const REASONS = {
  /** Any kind of resource can have these. */
  general: [
    "InvalidSpec",
    "ChangeFailed",
    "InternalError",
    "Deleting",
    "NotObserved",
    "NotReported",
    "ClusterMissing",
    "RemoteMissing",
    "LinkMissing",
    "SecretMissing",
    "SecretInvalid",
  ],

  /** Which install of the operator is in charge of a pair of clusters. */
  ownership: ["Claiming", "Watching", "OwnersDisagree", "OtherInstall"],

  /** The state that Understudy keeps in the brokers. */
  journal: [
    "Journalling",
    "JournalLost",
    "JournalUnreadable",
    "JournalOfOtherPair",
    "JournalsDisagree",
    "EntryTooLarge",
    "NewerFormat",
    "ProgressBehind",
  ],

  /** Whether a Cluster's broker and site can be used. */
  cluster: [
    "Reachable",
    "Connecting",
    "Preparing",
    "Unavailable",
    "SiteUnreachable",
    "SiteLoginValid",
    "SiteLoginExpiring",
    "SiteLoginExpired",
    "DestinationRefused",
    "PodIdentityRefused",
    "ClusterReplaced",
  ],

  /** Why the Kafka resource that a Cluster's `spec.strimzi` names cannot be used. */
  strimzi: [
    "StrimziMissing",
    "StrimziForbidden",
    "StrimziUnreadable",
    "KafkaMissing",
    "KafkaNotReady",
    "ListenerUnusable",
    "KafkaUserMissing",
  ],

  /** A call to a broker failed. There is one reason for each code of `BrokerError` that is not listed elsewhere. */
  brokerError: [
    "AuthFailed",
    "Forbidden",
    "TopicMissing",
    "WouldLoop",
    "RedirectRefused",
    "TlsFailed",
    "NodeInsecure",
    "Throttled",
    "Refused",
  ],

  /** The `ZoneResilient` condition of a Cluster. */
  zone: [
    "SurvivesZoneLoss",
    "NoLinkedTopics",
    "Auditing",
    "AuditFailed",
    "Incomplete",
    // The rules that a driver finds broken
    "SingleZone",
    "TwoZones",
    "SingleReplica",
    "MinInSyncTooHigh",
    "ReplicasNotSpread",
    "ReplicasOutOfSync",
    "ReplicasShareZone",
    "AckQuorumTooLow",
    "TooFewBookies",
    "TooFewRacks",
    "PlacementIgnoresRacks",
    "JournalOff",
  ],

  /** The `SpareCapacitySufficient` condition of a Cluster. */
  spareCapacity: ["DisksHaveRoom", "DiskWouldFill"],

  /** Whether two Clusters make a pair, and whether the replicators' credentials work on both. */
  remote: [
    "CredentialsWork",
    "NoCredentialsNeeded",
    "CredentialsNeeded",
    "Provisioning",
    "Rotating",
    "LoginFailed",
    "BrokersNeedRestart",
    "BothArchives",
    "DriversDiffer",
    "SameCluster",
  ],

  /** The `Ready` condition of a ReplicationLink. */
  link: [
    "Starting",
    "SourceChanged",
    "SourceIsStandby",
    "ModeChanged",
    "TopicsOverlap",
    "WouldEcho",
    "ReplicatedElsewhere",
    "TargetHasConsumers",
    "CheckingRestore",
    "RestoreIncomplete",
    "MovingDivertedRecords",
    "CannotDeliver",
  ],

  /** Whether each of a link's topics can be copied. */
  topic: [
    "InSync",
    "NotCompared",
    "UpdatingTopics",
    "TopicJoining",
    "TopicNotCopied",
    "TopicUnavailable",
    "TopicOnBothSides",
    "SourceMissing",
    "TargetMissing",
    "SourceReplaced",
    "TargetReplaced",
    "TargetNotEmpty",
    "ChildNotCarried",
    "ChildWritable",
    "RemoteChild",
    "NodeNotFenced",
    "TargetNotReplicated",
    "NotAPattern",
    "TopicNameTooLong",
    "TooManyPartitions",
    "TooManyTopics",
    "RetentionTooShort",
    "FormatsDiffer",
    "PartitionsDiffer",
    "SettingsDiffer",
    "WouldDiverge",
    "WouldAlterCopies",
    "DeletionsMissed",
  ],

  /** The other conditions of a ReplicationLink. */
  linkHealth: [
    // The recovery point
    "WithinObjective",
    "Lagging",
    "LagUnknown",
    "UpstreamBehind",
    "ArchiveStale",
    "TransactionOpen",
    // The replicators' capacity
    "EnoughToCatchUp",
    "SlowToCatchUp",
    "FallingBehind",
    "NotMeasured",
    // Retention
    "Sufficient",
    "HeadroomLow",
    "SourceRetentionShort",
    "TargetRetentionShort",
    "CappedBySize",
    "AgeUnknown",
    // Consumers' positions
    "Following",
    "FollowingBehind",
    "PositionsFailing",
    "PositionsHeld",
    "FrontierUnknown",
    "ForeignRecords",
    "KeepingCopies",
    "OtherClusters",
    // Losses
    "NothingLost",
    "NotCounted",
    "LossesWaived",
    // Purges
    "NothingPending",
    "PurgePending",
    "PurgeRefused",
    // A read replica's writers
    "WritersHeld",
    "WritersRemain",
    "Withholding",
    "RightsUnmanaged",
  ],

  /** Records that were lost. `ClusterReplaced` is one too. A plan's `spec.waive` can accept each. */
  loss: ["TopicReplaced", "RecordsDropped", "RecordsSkipped"],

  /** Why a move now would give the application a wrong result. A plan's `spec.waive` can accept each. */
  risk: [
    "GroupsUnknown",
    "GroupLeftOut",
    "PositionMissing",
    "ShareGroup",
    "StreamsStateLeftOut",
    "JournalNotReplicated",
    "CannotCopyBack",
    "RepairOwed",
    "KeylessRecords",
    "SettingRefused",
    "WritesShowLate",
    "StrandedRecordsReread",
    "KeysDisagree",
    "BacklogNotCopied",
    "HistoryNotCopied",
    "DeadLetterTopicLeftOut",
    "FenceUnproven",
    "WriterUnfenceable",
    "ClientUnfenceable",
    "UserUndeclared",
    "LoginDiffers",
    "LoginFrozen",
  ],

  /** Something else has undone a change to a broker. Each makes `Uncontested` False, and is a risk of the plan. */
  rival: ["RightsReturned", "RightsRemoved", "UsersRemoved", "SettingsReverted"],

  /** The `Ready` condition of a FailoverPlan. */
  plan: [
    "Serving",
    "Moving",
    "Restoring",
    "DryRun",
    "MoveTimedOut",
    "MoveUndone",
    "MoveUnfinished",
    "MoveAbandoned",
    "StaleManifest",
    "LinkTaken",
    "Releasing",
    "Released",
  ],

  /** Whether a FailoverPlan could move now, and whether another controller would undo the move. */
  preflight: [
    "ChecksPass",
    "StepsOwed",
    "ActiveUnreachable",
    "StandbyUnreachable",
    "ActiveIsNotSource",
    "LinkNotReady",
    "StandbyBehind",
    "RecordsStranded",
    "ReverseCredentialFailing",
    "StandbyNotHeld",
    "StandbyHasConsumers",
    "CannotFence",
    // The application's clients
    "ClientNotReady",
    "ClientLoginFailed",
    "ClientHasNoRights",
    "UserLockedOut",
    "NoWriterWouldMove",
    // The alias
    "AliasTaken",
    "DnsNotPublished",
    "DnsNotResolving",
    "AliasNotAdopted",
    "AliasNotCovered",
    "AliasPortDiffers",
    "CannotAdopt",
    "CheckingCertificate",
    "EndpointIsAlias",
    // Workloads, and other controllers of them
    "WorkloadMissing",
    "WorkloadUnusable",
    "WorkloadOnBothSides",
    "AutoscalerNotHeld",
    "FieldConflict",
    "NoConflict",
  ],

  /** These appear only in Events. A change of condition is also an Event, with the condition's reason. */
  event: ["Deleted", "RightsTaken", "RecordsDiverted", "RecordsOvertaken", "GroupStartedWithoutPosition"],
} as const;

/**
 * Every reason. Besides those listed above, a link's `Ready` condition may give the link's state, capitalized, and
 * that of a plan in mid-move gives the step. To treat several reasons alike, use `reasonSet`, never their spelling.
 */
export type Reason = (typeof REASONS)[keyof typeof REASONS][number] | Capitalize<LinkState> | StepName;

export type ConditionType =
  // Any kind
  | "Ready"
  | "Reconciling"
  | "Stalled"
  // Cluster
  | "ZoneResilient"
  | "SpareCapacitySufficient"
  | "SiteLoginFresh"
  // ReplicationLink
  | "RecoveryPointMet"
  | "TopicsInSync"
  | "CapacitySufficient"
  | "RetentionSufficient"
  | "FollowingAcks"
  | "NothingLost"
  | "PurgesFollowed"
  | "ReadOnly"
  // FailoverPlan
  | "FailoverReady"
  // Remote, ReplicationLink and FailoverPlan
  | "Uncontested";

/** A group of reasons. `has` takes any string, because a stored status may have been written by another release. */
export function reasonSet(...reasons: Reason[]): ReadonlySet<string> {
  return new Set(reasons);
}

/** The reasons for which a journal entry cannot be acted on yet, or at all. */
export const JOURNAL_REASONS = reasonSet(
  "Journalling",
  "JournalLost",
  "JournalUnreadable",
  "JournalOfOtherPair",
  "JournalsDisagree",
);

const LISTED: ReadonlySet<string> = new Set(Object.values(REASONS).flat());

/** Whether a string from outside, such as a stored reason, is one of those that `REASONS` lists. */
export function isListedReason(text: string): text is Reason {
  return LISTED.has(text);
}

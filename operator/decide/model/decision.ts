import type { Grant } from "../../../brokers/api/access.ts";
import type { Reader } from "../../../brokers/api/groups.ts";
import type { Login } from "../../../brokers/api/model/connection.ts";
import type { TopicSpec } from "../../../brokers/api/model/topics.ts";
import type { Peer, ReplicationOrder, UpkeepOrder } from "../../../brokers/api/native.ts";
import type { Workload } from "../../../crds/schema/plan.ts";
import type { DecidedCondition, Outcome, Reasoned } from "./conditions.ts";
import type { MetricFigures } from "./figures.ts";
import type { OwnershipTerm } from "./owner-record.ts";
import type { StrimziAction } from "./strimzi.ts";

/** A Kubernetes object in the namespace of a Cluster's site. */
export interface ObjectRef {
  /** Set only for a workload, which can be of any kind. */
  apiVersion?: string | undefined;
  kind: string;
  name: string;
}

/** An object to apply, without its apiVersion and namespace. */
export interface Manifest {
  kind: "ConfigMap" | "DNSEndpoint" | "Service" | "Secret" | "StatefulSet";
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> } & Record<
    string,
    unknown
  >;
  data?: Record<string, string>;
  spec?: Record<string, unknown>;
}

export type BrokerAction =
  | { do: "createJournals" }
  /**
   * Writes an entry to the control journal. `ifVersion` is the version of the entry that the decision was based on, or
   * 0 if there was none. The write is skipped if the entry has changed since.
   */
  | { do: "journal"; key: string; value: unknown; ifVersion?: number }
  | { do: "ensureTopic"; topic: TopicSpec }
  | { do: "deleteTopic"; name: string; id: string }
  /** Deletes the records below these offsets, which are indexed by partition. */
  | { do: "deleteRecords"; topic: string; below: number[] }
  | { do: "fillPositions"; readers: Reader[] }
  | { do: "putUser"; login: Login }
  | { do: "deleteUser"; username: string }
  | { do: "grant" | "revoke"; grants: Grant[] }
  | { do: "register"; peer: Peer }
  | { do: "upkeep"; order: UpkeepOrder }
  | { do: "replicate"; order: ReplicationOrder };

export type SiteAction =
  | { do: "apply"; manifest: Manifest }
  | { do: "adopt"; patch: Manifest }
  | { do: "pause"; scaledObject: string; by: string }
  | { do: "unpause"; scaledObject: string }
  | { do: "delete"; object: ObjectRef }
  /** Removes a terminating pod without waiting for its node. `uid` keeps a replacement of the same name safe. */
  | { do: "forceDelete"; pod: string; uid: string }
  | { do: "scale"; workload: Workload; replicas: number }
  | { do: "restart"; workload: Workload; epoch: number };

/**
 * A change to the broker or the site of the Cluster named `on`. Every action is safe to repeat, and none depends on
 * another action of the same decision.
 */
export type Action = (BrokerAction | SiteAction | StrimziAction) & { on: string };

/** What the monitors should read, on each of a resource's clusters, for the resource's next decision. */
export interface ReadRequest {
  clusters: string[];
  /** Names and patterns of the topics to describe. */
  topics?: string[] | undefined;
  /** Asks that the topics be read anew once, and not from a driver's cache. The text identifies the request. */
  uncachedRead?: string | undefined;
  /** Logins to try. */
  logins?: { on: string; login: Login }[] | undefined;
  /** Asks whether a broker that replicates by itself has this peer registered. */
  peers?: { on: string; peer: Peer }[] | undefined;
  /** Asks which groups are reading these topics, which is too costly to ask all the time. */
  readers?: { on: string; topics: string[] } | undefined;
  /** Asks for the consumer groups, which are listed once for all who ask. */
  groups?: boolean | undefined;
  /** Asks for the report of a verifier: the entry with this key, in the progress journal that has this topic. */
  verifierReport?: { on: string; topic: string; key: string };
  /** The topics whose spread over zones is to be audited now and then. */
  audited?: string[];
  /** The links, as `namespace/name`, whose progress is to be removed once it has been kept for long enough. */
  deletedLinks?: string[];
  /** Objects to read at the sites. */
  objects?: ObjectRef[];
  autoscalers?: boolean;
  /** Asks whether the workloads among `objects` that are at zero still have terminating pods. */
  awaitsPods?: boolean;
  /** The users whose Secrets are to be read, on a side where they are Strimzi's KafkaUsers. */
  kafkaUsers?: string[] | undefined;
  /** Host names to try against each broker's certificate. */
  hostNames?: string[];
  /** Names to look up in DNS. */
  lookups?: string[];
  /** Set while a person waits on the result, as during a move. The monitors then read more often. */
  urgent?: boolean | undefined;
  /** The side that a forced move gives up. No action waits for a fresh observation of that side. */
  presumedLost?: string | undefined;
  /** Set by the install in charge. Before each action, the journal is read to see that this term has not been ended. */
  ownershipTerm?: OwnershipTerm | undefined;
}

/** A Kubernetes Event. */
export interface DecidedEvent extends Reasoned {
  type: "Normal" | "Warning";
}

/**
 * What a pure `decide` function returns. Nothing in it has happened yet: the runtime writes the status, and the
 * monitors perform the actions and the reads.
 */
export interface Decision<Status> {
  outcome: Outcome;
  /** The conditions other than those that `outcome` gives. */
  conditions?: DecidedCondition[];
  status: Status;
  figures?: MetricFigures | undefined;
  readRequest: ReadRequest;
  actions: Action[];
  /** An Event is recorded when it first appears here, and again only after a decision that did not have it. */
  events?: DecidedEvent[] | undefined;
  /** A Secret to write beside the resource. */
  secret?: Manifest;
  /** Set once a deleted resource may go, which removes its finalizer. The message says what it leaves behind. */
  deletionMessage?: string;
}

/** The clocks, read once before deciding. */
export interface Now {
  /** The wall clock, for times that are stored or shown. */
  ms: number;
  /** The monotonic clock, for the age of an observation. */
  monotonicMs: number;
}

export function isSiteAction(action: Action): action is SiteAction & { on: string } {
  return ["apply", "adopt", "pause", "unpause", "delete", "forceDelete", "scale", "restart"].includes(action.do);
}

import type { Grant, Login, TopicSpec } from "../../../brokers/api/broker.ts";
import type { Reader } from "../../../brokers/api/groups.ts";
import { describeUpkeep, type Peer, type ReplicationOrder, type UpkeepOrder } from "../../../brokers/api/native.ts";
import { listed } from "../../../common/text.ts";
import type { Workload } from "../../../crds/schema/plan.ts";
import type { DecidedCondition, Outcome, Reasoned } from "./conditions.ts";
import { describeGrant } from "./grants.ts";
import type { OwnershipTerm } from "./owner-record.ts";

export interface ObjectRef {
  /** Only a workload has one. */
  apiVersion?: string | undefined;
  kind: string;
  name: string;
}

/** An object to apply, without its apiVersion and namespace. */
export interface Manifest {
  kind: "ConfigMap" | "Service" | "Secret" | "StatefulSet";
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> } & Record<
    string,
    unknown
  >;
  data?: Record<string, string>;
  spec?: Record<string, unknown>;
}

export type BrokerAction =
  | { do: "createJournals" }
  /** `ifVersion` is that of the entry that it was decided on, or 0. It is skipped if another has been written since. */
  | { do: "journal"; key: string; value: unknown; ifVersion?: number }
  | { do: "ensureTopic"; topic: TopicSpec }
  | { do: "deleteTopic"; name: string; id: string }
  /** `below` is by partition. */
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
  | { do: "scale"; workload: Workload; replicas: number }
  | { do: "restart"; workload: Workload; epoch: number };

/** A change to the broker or the site of the Cluster named `on`. Each can be repeated, and none depends on another. */
export type Action = (BrokerAction | SiteAction) & { on: string };

/** What the monitors should read for a resource, on each of its clusters. */
export interface ReadRequest {
  clusters: string[];
  topics?: string[] | undefined;
  logins?: { on: string; login: Login }[] | undefined;
  /** Asks whether a broker that copies by itself knows the other. */
  peers?: { on: string; peer: Peer }[] | undefined;
  /** Asks which groups are reading these topics, which is too costly to ask all the time. */
  readers?: { on: string; topics: string[] } | undefined;
  /** Asks for the consumer groups, which are listed once for all who ask. */
  groups?: boolean | undefined;
  /** The topics whose spread over zones is to be audited now and then. */
  audited?: string[];
  objects?: ObjectRef[];
  autoscalers?: boolean;
  /** Asks whether the workloads among `objects` that are at zero still have terminating pods. */
  awaitsPods?: boolean;
  /** To be tried against each broker's certificate. */
  hostNames?: string[];
  /** While someone waits on the answer. */
  urgent?: boolean | undefined;
  /** The cluster whose monitors no change waits for. */
  presumedLost?: string | undefined;
  /** Set by the install in charge. It is checked against the journal before each change. */
  tenure?: OwnershipTerm | undefined;
}

/** A Kubernetes Event. */
export interface Notice extends Reasoned {
  type: "Normal" | "Warning";
}

/** What a pure `decide` returns. Nothing has happened yet. */
export interface Decision<Status> {
  outcome: Outcome;
  /** The conditions other than those that `outcome` gives. */
  findings?: DecidedCondition[];
  status: Status;
  readRequest: ReadRequest;
  actions: Action[];
  /** Each is recorded once, and again only after a decision has gone without it. */
  events?: Notice[] | undefined;
  /** A Secret to write beside the resource. */
  secret?: Manifest;
  /** Set once a deleted resource may go. Says what it leaves behind. */
  deletionMessage?: string;
}

/** The clocks, read once before deciding. */
export interface Now {
  /** The wall clock, for times that are stored or shown. */
  ms: number;
  /** `performance.now()`, for the age of an observation. */
  monotonicMs: number;
}

export function describeAction(action: Action): string {
  const at = `at the site of ${action.on}`;
  switch (action.do) {
    case "createJournals":
      return `create the journal topics on ${action.on}`;
    case "journal":
      return `journal ${action.key} on ${action.on}`;
    case "ensureTopic":
      return `create or update topic ${action.topic.name} on ${action.on}`;
    case "deleteTopic":
      return `delete topic ${action.name} on ${action.on}`;
    case "deleteRecords":
      return `purge ${action.topic} on ${action.on} up to ${listed(action.below.map(String), 64)}`;
    case "fillPositions":
      return `give ${listed(action.readers.map(({ group }) => group))} a position on every partition on ${action.on}`;
    case "putUser":
      return `set up user ${action.login.username} on ${action.on}`;
    case "deleteUser":
      return `delete user ${action.username} on ${action.on}`;
    case "grant":
    case "revoke":
      return `${action.do} on ${action.on}: ${listed(action.grants.map(describeGrant))}`;
    case "register":
      return `register ${action.peer.self.name} with ${action.on}`;
    case "upkeep":
      return describeUpkeep(action.order, action.on);
    case "replicate":
      return `have ${action.on} copy ${action.order.topic} to ${action.order.peer}`;
    case "apply":
      return `apply ${action.manifest.kind} ${action.manifest.metadata.name} ${at}`;
    case "adopt":
      return `adopt ${action.patch.kind} ${action.patch.metadata.name} ${at}`;
    case "pause":
    case "unpause":
      return `${action.do} ScaledObject ${action.scaledObject} ${at}`;
    case "delete":
      return `delete ${action.object.kind} ${action.object.name} ${at}`;
    case "scale":
      return `scale ${action.workload.kind} ${action.workload.name} to ${action.replicas} ${at}`;
    case "restart":
      return `restart ${action.workload.kind} ${action.workload.name} ${at}`;
  }
}

export function isSiteAction(action: Action): action is SiteAction & { on: string } {
  return ["apply", "adopt", "pause", "unpause", "delete", "scale", "restart"].includes(action.do);
}

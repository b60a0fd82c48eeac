import type { Broker } from "../../brokers/api/broker.ts";
import { type JournalName, journalTopic } from "../../brokers/api/journal.ts";
import type { Connection, Login } from "../../brokers/api/model/connection.ts";
import type { Topic, TopicSpec } from "../../brokers/api/model/topics.ts";
import { driverNamed } from "../../brokers/drivers.ts";
import { waitFor } from "../sandbox/process.ts";
import { uniqueName } from "../support/brokers.ts";

export interface Sent {
  payload: Buffer | string;
  key?: Buffer | string | undefined;
  partition?: number;
}

/** A record as an application would get it. */
export interface Seen {
  partition: number;
  key: Buffer | undefined;
  payload: Buffer;
}

/** One running broker, with a client that shares no code with the driver. */
export interface Cluster {
  /** As a superuser. */
  connection: Connection;
  /** Where the cluster is not reached over sockets: connects the driver to it. */
  connect?(connection: Connection): Broker;
  /** False if the login has no right to. */
  produce(topic: string, record: Sent, login?: Login): Promise<boolean>;
  /** Consumes and acknowledges a partition's next `count` records. */
  consume(topic: string, partition: number, count: number): Promise<Seen[]>;
  /** Consumes all that is left. For a driver whose records go through replicator pods. */
  consumeRest?(topic: string): Promise<Seen[]>;
  /** Every record, by partition and offset, once there are `count`. Moves no consumer. */
  read(topic: string, count: number): Promise<Seen[]>;
  /** Where the driver makes no users: a login that has no rights. */
  issueLogin?(username: string): Login;
  /** Where a journal is no topic: puts these bytes where the driver reads entries. */
  writeToJournal?(journal: JournalName, payload: Buffer | string): Promise<void>;
  deleteTopic(topic: string): Promise<void>;
  stop(): Promise<void>;
}

/** What a driver brings to the contract. */
export interface Harness {
  name: string;
  /** Its traits choose the clauses. */
  driver: string;
  /** Why it cannot run here. */
  unavailable?(): Promise<string | undefined>;
  release: RegExp;
  capabilities: string[];
  settings: {
    initial: TopicSpec["settings"];
    changed: TopicSpec["settings"];
    fixed: TopicSpec["fixedSettings"];
  };
  /** For a driver whose records go through replicator pods. */
  pipe?: {
    /** Lets a topic take a payload of 1 MiB. */
    roomy: TopicSpec["settings"];
    /** Makes a topic take `{"n": <number>}` with a key, and refuse `misfit`. */
    choosy: TopicSpec["settings"];
    misfit: Sent;
    /** What one record of `produceNumbers` counts for in a read. */
    recordBytes: number;
  };
  start(role: Role): Promise<Cluster>;
}

/** Other test files may be using `main` and `standby`. Nobody has touched the journals of `fresh`. */
export type Role = "main" | "standby" | "fresh";

export interface Subject {
  harness: Harness;
  cluster: Cluster;
  /** The driver, connected as a superuser. */
  broker: Broker;
  /** Connects the driver again, as any user. */
  connect(connection: Connection): Broker;
  /** A second cluster of the same kind. */
  standby(): Promise<Subject>;
}

/** The clauses of one role share a cluster. Omitted: `main`. */
export type Clause = (name: string, body: (subject: Subject) => Promise<void>, role?: Role) => void;

/** The group that a `Cluster` consumes a topic as, where there are groups. */
export const groupOf = (topic: string) => `${topic.split("/").at(-1)}-readers`;

export function topicSpec(spec: Partial<TopicSpec> = {}): TopicSpec {
  return {
    name: uniqueName("topic"),
    partitions: 3,
    retentionMs: 86_400_000,
    settings: {},
    fixedSettings: {},
    ...spec,
  };
}

export function pipeOf({ harness }: Subject): NonNullable<Harness["pipe"]> {
  if (!harness.pipe) throw new Error(`The harness of ${harness.name} needs \`pipe\`.`);
  return harness.pipe;
}

/** As the driver spells it. */
export function fullName({ harness }: Subject, name: string): string {
  return driverNamed(harness.driver).traits.fullName?.(name) ?? name;
}

export async function newTopic(subject: Subject, spec: Partial<TopicSpec> = {}): Promise<string> {
  const full = topicSpec(spec);
  const name = fullName(subject, full.name);
  await subject.broker.ensureTopic({ ...full, name });
  return name;
}

export function topicOf({ broker }: Subject, name: string): Promise<Topic> {
  return waitFor(`${name} to be readable`, async () => (await broker.topics([name])).get(name)?.value);
}

export async function newUser({ broker, cluster }: Subject): Promise<Login> {
  const login = { username: uniqueName("user"), password: "a-long-enough-password" };
  if (cluster.issueLogin) return cluster.issueLogin(login.username);
  await broker.users.putUser(login);
  return login;
}

/** As someone other than the driver could. */
export async function writeToJournal({ cluster }: Subject, journal: JournalName, record: Sent): Promise<void> {
  if (cluster.writeToJournal) await cluster.writeToJournal(journal, record.payload);
  else await cluster.produce(journalTopic(journal), record);
}

/** A topic may take a moment to show what it has accepted. */
export async function untilJournalHolds({ cluster }: Subject, journal: JournalName, count: number): Promise<void> {
  if (!cluster.writeToJournal) await cluster.read(journalTopic(journal), count);
}

export async function produceNumbers({ cluster }: Subject, topic: string, count: number, partition = 0): Promise<void> {
  for (let n = 0; n < count; n++) await cluster.produce(topic, { payload: `{"n":${n}}`, key: `k${n % 16}`, partition });
}

export function numbersOf(records: { payload: Buffer }[]): number[] {
  return records.map(({ payload }) => JSON.parse(payload.toString()).n);
}

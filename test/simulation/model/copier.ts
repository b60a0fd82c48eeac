import type { Grant } from "../../../brokers/api/access.ts";
import { type Entries, journalTopic } from "../../../brokers/api/journal.ts";
import type { Login } from "../../../brokers/api/model/connection.ts";
import { getOrCreate } from "../../../common/collections.ts";
import type { AccessFile } from "../../../pod-contract/access-file.ts";
import { isSealed } from "../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../pod-contract/link-record.ts";
import { progressEntry, progressKey, type Snapshot, snapshotsOf } from "../../../pod-contract/progress.ts";
import { SigningKey } from "../../../pod-contract/signing.ts";
import { type Cluster, listedProgress } from "./cluster.ts";
import { Pipeline } from "./pipeline.ts";
import type { World } from "./world.ts";

const HEARTBEAT_MS = 2000;

const signers = new Map<string, string>();
const signerOf = ({ signingKey }: AccessFile): string =>
  getOrCreate(signers, signingKey, () => new SigningKey(signingKey).signer);

const shapeOf = ({ flow }: LinkRecord): string => `${flow.id}/${flow.lastGeneration}/${flow.topics.length}`;

/** Takes its orders from the target's control journal and reports to its progress journal, as a replicator does. */
export class Copier {
  readonly name: string;
  readonly host: Cluster;
  readonly ordinal: number;
  readonly source: Cluster;
  readonly target: Cluster;
  access: AccessFile;
  zombie = false;
  pipeline: Pipeline | undefined;
  readonly #world: World;
  /** Newer than the journal's, if that could not be written. */
  #snapshot: Snapshot | undefined;
  #progress: Entries | undefined;
  #version = 0;
  #nextBeatMs = 0;

  constructor(world: World, { name, host, ordinal, access }: Pick<Copier, "name" | "host" | "ordinal" | "access">) {
    this.#world = world;
    this.name = name;
    this.host = host;
    this.ordinal = ordinal;
    this.access = access;
    this.source = world.named(access.from);
    this.target = world.otherThan(access.from);
  }

  act(): void {
    const world = this.#world;
    if (!(world.kind === "native" ? this.host.answers : this.host.up)) return;
    // The pipeline runs on between two polls.
    if (!this.zombie && (!this.pipeline || world.random.chance(0.8))) this.#obey();
    const urgent = this.pipeline?.act();
    if (urgent || world.nowMs >= this.#nextBeatMs) this.#report();
  }

  /** Loses all but its cursors. */
  forget(): void {
    this.#snapshot = this.pipeline?.snapshot() ?? this.#snapshot;
    this.pipeline = undefined;
  }

  reaches(cluster: Cluster): boolean {
    return cluster.answers && (cluster === this.host || !this.#world.fleet.cutOff.has(cluster.name));
  }

  may(on: Cluster, right: Grant["right"], topic: string, login: Login = this.loginOn(on)): boolean {
    return this.reaches(on) && on.lets(login, right, topic);
  }

  loginOn(cluster: Cluster): Login {
    return (cluster === this.source ? this.access.source : this.access.target).login;
  }

  #obey(): void {
    const { target, access, ordinal } = this;
    if (!this.may(target, "read", journalTopic("control"))) return;
    const found = target.linkRecord;
    const isOurs = found?.flow.from === access.from && found.signers.includes(signerOf(access));
    const record = isOurs && !isSealed(found) ? found : undefined;
    if (this.pipeline && (!record || shapeOf(record) !== shapeOf(this.pipeline.record))) {
      this.#report();
      this.pipeline = undefined;
    }
    if (!record) return;
    this.#progress = listedProgress(target.progress, target.control, this.#progress);
    const snapshots = snapshotsOf(this.#progress, access.link);
    if (!snapshots.some((it) => it.ordinal === ordinal && it.flow > record.flow.id))
      this.#version = Math.max(this.#version, target.progress.get(progressKey(access.link, ordinal))?.version ?? 0);
    if (this.pipeline) this.pipeline.update(record, snapshots);
    else this.pipeline = new Pipeline(this.#world, this, record, snapshots.concat(this.#snapshot ?? []));
  }

  #report(): void {
    const { pipeline, target } = this;
    if (!pipeline) return;
    this.#nextBeatMs = this.#world.nowMs + HEARTBEAT_MS;
    this.#snapshot = Object.assign(pipeline.snapshot(), { signer: signerOf(this.access) });
    const entry = progressEntry(this.access.link, this.#snapshot, this.#version);
    this.#version = entry.version;
    if (!this.may(target, "write", journalTopic("progress"))) return;
    if (entry.version <= (target.progress.get(entry.key)?.version ?? 0)) return;
    target.progress.set(entry.key, entry);
    target.heardAtMs.set(entry.key, this.#world.nowMs);
  }
}

import { decodeEntry, entryValue, journalTopic } from "../../../brokers/api/journal.ts";
import { getOrCreate } from "../../../common/collections.ts";
import { memoize } from "../../../common/memoize.ts";
import { linkRecordSchema } from "../../../pod-contract/link-record.ts";
import type { Process } from "../../virtual-time/scheduler.ts";
import type { Event } from "../events.ts";
import type { Written } from "../world/ledger.ts";
import type { Region } from "../world/region.ts";
import type { World } from "../world/world.ts";

/** A replicator journals its checkpoints every 2 s, and reads its orders every second. The rest is for their journeys. */
const CHECKPOINT_MS = 3500;
/** The longest pause before a failed request is sent again, and a little more. */
const RETRY_MS = 35_000;

interface Copy {
  on: Region;
  index: number;
  record: Written;
  sender: Process;
  isRecovery: boolean;
  atMs: number;
}

/** What has been copied of a topic since it last joined a flow, or since the checkpoints were lost. */
interface Generation {
  number: number;
  sinceMs: number;
  unsure: Copy[];
  /** The copies that a checkpoint must cover by now. */
  sure: Copy[];
}

/** Tells which of a queue's copies a replicator had to be sure of, from its requests alone. */
export class QueueCopies {
  readonly #world: World;
  readonly #generations = new Map<string, Generation>();
  readonly #hinderedAtMs = new Map<Process, number>();
  readonly #firstSeenMs = new Map<Process, number>();

  constructor(world: World) {
    this.#world = world;
    world.listeners.add((event) => {
      if (event.is === "hindered") this.#hinderedAtMs.set(event.process, world.nowMs);
      else if (event.is === "accepted") this.#noteCopy(event);
      else if (event.is === "appended" && event.topic === journalTopic("control")) this.#noteLinkRecord(event);
      else if (event.is === "removed") this.#noteRemoval(event);
      else if (event.is === "tick") this.#tick();
    });
  }

  /** Whether the process is a pod that has run with nothing in its way for some time. */
  isAtEase(process: Process): boolean {
    const isHindered = this.#world.nowMs - (this.#hinderedAtMs.get(process) ?? -RETRY_MS) < RETRY_MS;
    return !isHindered && process.isRunning && this.#pods().includes(process);
  }

  /**
   * The record, if this stores it again although a checkpoint covers it. A pod that ran beside the one that made the
   * first copy need not know of that checkpoint, and a record that the source has twice is copied twice.
   */
  needlessRepeat({ on, topic, value, sender }: Event & { is: "accepted" }): Written | undefined {
    const { ledger } = this.#world;
    const record = ledger.of({ value });
    const first = this.#generations.get(topic)?.sure.find((it) => it.on === on && it.record === record);
    if (!sender || !first) return undefined;
    const ranBeside =
      sender !== first.sender && (this.#firstSeenMs.get(sender) ?? Infinity) < first.atMs + 2 * CHECKPOINT_MS;
    const originals = ledger.among(on.other.read(record?.topic ?? topic)).filter((it) => it === record);
    return ranBeside || originals.length > 1 || record?.removals.length ? undefined : record;
  }

  /** Whether the record is consumed, and was written before the flow had a checkpoint in its partition. */
  mayLeaveBehind({ topic, index, home, deliveredTo, ackedAtMs = 0 }: Written): boolean {
    const isBefore = (it: Copy): boolean =>
      !it.isRecovery && it.on === home.other && it.index === index && it.atMs + 2 * CHECKPOINT_MS < ackedAtMs;
    return deliveredTo.size > 0 && !this.#generations.get(topic)?.sure.some(isBefore);
  }

  #pods(): Process[] {
    const pods = this.#world.regions.flatMap(({ kubelet }) => [...kubelet.pods.values()]);
    return pods.filter(({ isTerminating }) => !isTerminating).map(({ process }) => process);
  }

  #noteCopy({ on, user, topic, index, value, sender }: Event & { is: "accepted" }): void {
    const { ledger, nowMs } = this.#world;
    const generation = this.#generations.get(topic);
    const record = generation && ledger.of({ value });
    // A pod may still be copying for the generation before.
    if (!sender || !record || nowMs - generation.sinceMs < CHECKPOINT_MS) return;
    generation.unsure.push({ on, index, record, sender, isRecovery: !user.startsWith("repl-from-"), atMs: nowMs });
  }

  #noteLinkRecord({ batch }: Event & { is: "appended" }): void {
    for (const { value } of batch.records) {
      const entry = value ? decodeEntry(value) : undefined;
      const record = entry?.key.startsWith("link/") ? entryValue(entry, linkRecordSchema) : undefined;
      for (const { name, generation } of record?.flow.topics ?? [])
        if (generation !== this.#generations.get(name)?.number) this.#begin(name, generation);
    }
  }

  #noteRemoval({ by, topics }: Event & { is: "removed" }): void {
    const areCheckpointsLost = by === "wiped" || topics.some((topic) => topic.startsWith(journalTopic("progress")));
    for (const [name, { number }] of this.#generations)
      if (areCheckpointsLost || (by === "deleted" && topics.includes(name))) this.#begin(name, number);
  }

  #begin(topic: string, number: number): void {
    this.#generations.set(topic, { number, sinceMs: this.#world.nowMs, unsure: [], sure: [] });
  }

  #tick(): void {
    const { nowMs } = this.#world;
    for (const process of this.#pods()) {
      getOrCreate(this.#firstSeenMs, process, () => nowMs - 1000);
      if (!process.isRunning) this.#hinderedAtMs.set(process, nowMs);
    }
    for (const generation of this.#generations.values()) {
      const due = generation.unsure.filter(({ atMs }) => nowMs - atMs >= CHECKPOINT_MS);
      generation.unsure.splice(0, due.length);
      // No process runs while days pass.
      generation.sure.push(
        ...due.filter(({ sender, atMs }) => nowMs - atMs < 2 * CHECKPOINT_MS && this.isAtEase(sender)),
      );
    }
  }
}

export const queueCopiesOf = memoize((world: World) => new QueueCopies(world));

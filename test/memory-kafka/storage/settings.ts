// Topics' settings: Kafka 4's defaults, and what it accepts.
import { Refusal } from "../refusal.ts";
import { CODECS } from "./batch-format.ts";

const LONGEST = "9223372036854775807";

type Check = (value: string) => boolean;

const atLeast =
  (least: number): Check =>
  (value) =>
    /^-?\d+$/.test(value) && Number(value) >= least && BigInt(value) <= BigInt(LONGEST);
const oneOf =
  (...allowed: string[]): Check =>
  (value) =>
    allowed.includes(value);

const DEFINED = {
  "cleanup.policy": ["delete", (value) => value.split(",").every(oneOf("compact", "delete"))],
  "compression.type": ["producer", oneOf("producer", ...CODECS)],
  "delete.retention.ms": ["86400000", atLeast(0)],
  "max.compaction.lag.ms": [LONGEST, atLeast(1)],
  "max.message.bytes": ["1048588", atLeast(0)],
  "message.timestamp.after.max.ms": ["3600000", atLeast(0)],
  "message.timestamp.before.max.ms": [LONGEST, atLeast(0)],
  "message.timestamp.type": ["CreateTime", oneOf("CreateTime", "LogAppendTime")],
  "min.cleanable.dirty.ratio": ["0.5", (value) => Number(value) >= 0 && Number(value) <= 1],
  "min.compaction.lag.ms": ["0", atLeast(0)],
  "min.insync.replicas": ["1", atLeast(1)],
  "retention.bytes": ["-1", atLeast(Number.NEGATIVE_INFINITY)],
  "retention.ms": ["604800000", atLeast(-1)],
  "segment.bytes": ["1073741824", atLeast(1024 * 1024)],
  "segment.ms": ["604800000", atLeast(1)],
} satisfies Record<string, [byDefault: string, Check]>;

export type SettingName = keyof typeof DEFINED;
export const SETTING_NAMES = Object.keys(DEFINED) as SettingName[];

/** A null value puts the setting back to its default. */
export type SettingChanges = Record<string, string | null>;

export class TopicSettings {
  #own: Record<string, string> = {};

  /** Makes all of the changes, or refuses all of them. */
  change(changes: SettingChanges): void {
    const next = { ...this.#own };
    for (const [name, value] of Object.entries(changes)) {
      if (!(name in DEFINED)) throw new Refusal("INVALID_CONFIG", `There is no topic setting ${name}.`);
      if (value === null) delete next[name];
      else if (DEFINED[name as SettingName][1](value)) next[name] = value;
      else throw new Refusal("INVALID_CONFIG", `${name} cannot be ${value}.`);
    }
    if (Number(next["min.compaction.lag.ms"]) > Number(next["max.compaction.lag.ms"]))
      throw new Refusal("INVALID_CONFIG", "min.compaction.lag.ms is above max.compaction.lag.ms.");
    this.#own = next;
  }

  isOwn(name: SettingName): boolean {
    return name in this.#own;
  }

  text(name: SettingName): string {
    return this.#own[name] ?? DEFINED[name][0];
  }

  number(name: SettingName): number {
    return Number(this.text(name));
  }

  hasPolicy(policy: "compact" | "delete"): boolean {
    return this.text("cleanup.policy").includes(policy);
  }
}

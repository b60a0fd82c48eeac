import type { LogReader, LogRecord, Writer } from "../../brokers/api/log-reader.ts";
import type { Offsets } from "../../brokers/api/model/offsets.ts";
import type { VerifiedTopic, VerifierOrders } from "../../pod-contract/verification.ts";
import { Verifier } from "../../verifier/verifier.ts";

export const NOW_MS = 1_000_000_000;
const PIECE = 3;
const WRITERS: Record<string, Writer> = { "'": "copy", "!": "repair", "+": "redelivery" };

/**
 * A log as text, with a word for each offset. `k=v` has a key and `k=` is a tombstone. The number in a word is its
 * timestamp in seconds, unless `@` gives another. A last `'` marks the link's copy, `!` a repair and `+` a redelivery,
 * and a first `~` a timestamp that the broker replaced. `_` is an offset with nothing to read, such as a marker, `#` one
 * that was compacted away, and `|` stands where the log now starts.
 */
export class TextLog {
  words: string[];
  oldest: number;

  constructor(text: string) {
    const all = text.split(" ").filter(Boolean);
    this.oldest = Math.max(0, all.indexOf("|"));
    this.words = all.filter((word) => word !== "|");
  }

  records(from: number, to = this.words.length): LogRecord[] {
    return this.words.slice(from, to).flatMap((word, index) => {
      const [, restamped, text, at, mark = ""] = /^(~?)([\w=]+)(?:@(\d+))?(['!+]?)$/.exec(word) ?? [];
      if (!text || text === "_") return [];
      const [key, value] = text.includes("=") ? text.split("=") : [undefined, text];
      const seconds = Number(at ?? /\d+/.exec(text)?.[0] ?? 0);
      return {
        offset: from + index,
        timestampMs: NOW_MS - 500_000 + 1000 * seconds,
        isRestamped: restamped === "~",
        writer: WRITERS[mark] ?? "application",
        content: Buffer.from(text),
        key: key ? Buffer.from(key) : null,
        value: value ? Buffer.from(value) : null,
      };
    });
  }
}

export interface Sides {
  a: TextLog;
  b: TextLog;
  /** The position of the group g. */
  positions: { a?: number; b?: number };
}

export interface Scene {
  a: string;
  b: string;
  diverted?: string;
  positions?: Sides["positions"];
  /** Where the present flow began on a and on b. */
  starts?: [number, number];
  topic?: Partial<VerifiedTopic>;
  orders?: Partial<VerifierOrders>;
  room?: number;
  /** Is called whenever the verifier waits. */
  meanwhile?(sides: Sides): void;
  reader?: Partial<LogReader>;
}

function readerOf(logs: Record<string, TextLog>, position: () => number | undefined): LogReader {
  const logOf = ({ name }: { name: string }) => logs[name] as TextLog;
  return {
    async bounds(topics) {
      const boundsOf = ({ oldest, words }: TextLog) => [{ oldest, stable: words.length, end: words.length }];
      return new Map(topics.map((topic) => [topic.name, { value: boundsOf(logOf(topic)) }]));
    },
    async read(topic, _, from) {
      const log = logOf(topic);
      if (from < log.oldest) throw new Error("The offset is out of range.");
      const next = Math.min(log.words.length, from + PIECE);
      return { records: log.records(from, next), next, bytes: 100, hasGaps: log.words.slice(from, next).includes("#") };
    },
    offsetSince: async (topic, _, ms) =>
      logOf(topic)
        .records(logOf(topic).oldest)
        .find((it) => it.timestampMs >= ms)?.offset,
    async positions() {
      const offset = position();
      return new Map<string, Offsets>(offset === undefined ? [] : [["g", { "t/0": offset }]]);
    },
    close() {},
  };
}

/** Verifies the one partition of topic t, which is copied from a to b, on a clock that moves only while it waits. */
export async function verifyScene(scene: Scene) {
  const sides: Sides = { a: new TextLog(scene.a), b: new TextLog(scene.b), positions: { ...scene.positions } };
  const [onA = 0, onB = 0] = scene.starts ?? [];
  const connection = { driver: "kafka", endpoints: [], tls: { disabled: true }, login: { username: "", password: "" } };
  const topic: VerifiedTopic = {
    name: "t",
    source: { id: "1", flowStarts: [onA] },
    target: { id: "2", flowStarts: [onB] },
    keptMs: NOW_MS,
    recoveredBelow: [0],
    hasDiverted: scene.diverted !== undefined,
    ...scene.topic,
  };
  const orders: VerifierOrders = {
    ...{ format: 1, run: "run", source: { name: "a", connection }, target: { name: "b", connection } },
    ...{ report: { topic: "", key: "", signingKey: "salt" }, topics: [topic], skipped: [], groups: ["*"] },
    ...{ expectedGroups: [], twoWay: false, writerSeed: "", lastGeneration: 1, leavesOldRecords: false },
    ...{ diverted: 0, waitMs: 1000, ...scene.orders },
  };
  const diverted = new TextLog(scene.diverted ?? "");
  const readers = {
    source: readerOf({ t: sides.a, "understudy.stranded.t": diverted }, () => sides.positions.a),
    target: { ...readerOf({ t: sides.b }, () => sides.positions.b), ...scene.reader },
  };
  let nowMs = NOW_MS;
  const sleep = async (ms: number): Promise<void> => {
    nowMs += ms;
    scene.meanwhile?.(sides);
  };
  const verifier = new Verifier(orders, readers, { nowMs: () => nowMs, sleep }, scene.room);
  const outcome = await verifier.run();
  const found = outcome.findings.map(({ result, kind, cluster, offset }) =>
    [result === "unknown" ? `${kind}?` : kind, cluster, offset].filter((it) => it !== undefined).join(" "),
  );
  return { ...outcome, found, compared: verifier.progress().compared, waitedMs: nowMs - NOW_MS };
}

import { randomBytes, randomInt } from "node:crypto";
import { expect, test } from "vitest";
import { encodeEntry } from "../../brokers/api/journal.ts";
import { divertedTopic } from "../../brokers/api/model/diverted-topics.ts";
import { fitsIn } from "../../brokers/api/packing.ts";
import { WriterState } from "../../brokers/kafka/sink/writer-state.ts";
import { mapValues, range } from "../../common/collections.ts";
import { type OpenApiSchema, openApiSchema } from "../../crds/definitions.ts";
import { KINDS } from "../../crds/schema/kinds.ts";
import { MAX_NAME_CHARACTERS, MAX_PARTITIONS } from "../../operator/decide/link/topic-sync/limits.ts";
import type { LinkRecord } from "../../pod-contract/link-record.ts";
import type { Snapshot } from "../../pod-contract/progress.ts";
import { firstWriting } from "../support/copying.ts";

function unbounded(schema: OpenApiSchema, path: string): string[] {
  const { type, maxItems, maxLength, maxProperties, properties, items } = schema;
  const bounded = maxItems ?? maxLength ?? maxProperties ?? properties ?? schema.enum ?? schema.format;
  return [
    ...(["array", "string", "object"].includes(type ?? "") && !bounded ? [path] : []),
    ...(items ? unbounded(items, `${path}[]`) : []),
    ...Object.entries(properties ?? {}).flatMap(([name, field]) => unbounded(field, `${path}.${name}`)),
  ];
}

test.each(KINDS)("every list, map and string in a $kind's spec has a bound", (kind) => {
  expect(unbounded(openApiSchema(kind).properties?.spec ?? {}, "spec")).toEqual([]);
});

const noise = (characters: number) => randomBytes(characters).toString("base64url").slice(0, characters);
const [offset, few] = [() => randomInt(1e11, 1e12), () => randomInt(1e6)];
const storedKb = (value: unknown) => Math.round(encodeEntry({ key: "k", version: 1, value }).length / 1000);

/** Nothing in them packs well. The map has as many segments as a link of this size journals. */
const TOPICS = range(0, MAX_PARTITIONS).map((generation) => {
  const name = noise(MAX_NAME_CHARACTERS / MAX_PARTITIONS);
  let [next, tail] = [offset(), offset()];
  const map = range(0, 4).map(() => {
    const segment = [next, few(), tail, few(), 1] as const;
    [next, tail] = [next + segment[1], tail + segment[3]];
    return segment;
  });
  const driverState = { next, tail, epoch: 3, sequence: randomInt(2 ** 31), map };
  const id = `${name}/0`;
  return {
    name,
    id,
    generation,
    sourceId: noise(22),
    targetId: noise(22),
    next,
    tail,
    driverState,
    range: `2.${generation}:${id}@${next}`,
  };
});
const byPartition = <T>(of: (topic: (typeof TOPICS)[number]) => T) =>
  Object.fromEntries(TOPICS.map((topic) => [topic.id, of(topic)]));
/** At worst, every topic has diverted records too. */
const byDiverted = <T>(of: () => T) => Object.fromEntries(TOPICS.map(({ name }) => [`${divertedTopic(name)}/0`, of()]));

test("the largest link fits in its entry once reversed, with room for its orders", async ({ annotate }) => {
  const record: Pick<LinkRecord, "flow" | "stranded" | "diverted"> = {
    diverted: TOPICS.map(({ name }) => ({ topic: name, state: "held", readers: ["app"] })),
    flow: {
      id: 2,
      from: "b",
      to: "a",
      lastGeneration: 2 * MAX_PARTITIONS,
      topics: TOPICS.flatMap(({ name, generation, sourceId, targetId }) => [
        {
          name,
          generation,
          partitions: 1,
          sourceId,
          targetId,
          startPolicy: "attach",
          earlier: { generation, reversed: true },
        },
        {
          name: divertedTopic(name),
          generation: generation + MAX_PARTITIONS,
          partitions: 1,
          sourceId: noise(22),
          targetId: noise(22),
          startPolicy: "earliest",
        },
      ]),
      sourceStartOffsets: { ...byPartition(({ tail }) => tail), ...byDiverted(() => 0) },
      targetStartOffsets: { ...byPartition(({ next }) => next + few()), ...byDiverted(() => 0) },
      earlier: byPartition(({ driverState }) => ({ targetStartOffset: offset(), driverState })),
      strandedListedUpTo: {},
    },
    stranded: TOPICS.map(({ name, id, next, range }) => {
      const span = { partition: id, from: next, to: next + few() };
      return {
        id: range,
        ...span,
        into: divertedTopic(name),
        inOrder: { partitions: 1 },
        maybeConsumed: false,
        after: few(),
        resumes: { logVersion: 3 },
      };
    }),
  };
  await annotate(`${storedKb(record)} kB`);
  expect(fitsIn(0.9, record)).toBe(true);
});

test("so does the progress of its only pod", async ({ annotate }) => {
  const snapshot: Pick<Snapshot, "partitions" | "recoveries" | "measures"> = {
    partitions: byPartition(({ sourceId, targetId, generation, next, tail, driverState }) => ({
      ...{
        topicIds: `${sourceId}>${targetId}#${generation}`,
        next,
        copied: offset(),
        dropped: 0,
        skipped: 0,
        emptyOffsets: few(),
        driverState,
      },
      standby: {
        checked: tail,
        expired: 0,
        unreplicated: range(0, 5).map(() => ({ from: tail - few(), to: tail - few() })),
      },
    })),
    recoveries: Object.fromEntries(
      TOPICS.map(({ range, next }) => {
        const driverState = { next: next + few(), tail: few(), epoch: 0, sequence: few(), map: [] };
        return [range, { next: driverState.next, copied: driverState.sequence, dropped: 0, skipped: 0, driverState }];
      }),
    ),
    measures: {
      lagRecords: 0,
      lagSeconds: 0,
      unconsumed: TOPICS.map(({ name }) => ({ topic: name, ageSeconds: few() / 7 })),
    },
  };
  const ofDiverted = byDiverted(() => {
    const next = few();
    const driverState = { next, tail: next, epoch: 0, sequence: next, map: [[0, next, 0, next, 0]] };
    const standby = { checked: next, expired: 0, unreplicated: [] };
    return {
      topicIds: `${noise(22)}>${noise(22)}#${randomInt(9999)}`,
      next,
      copied: next,
      dropped: 0,
      skipped: 0,
      driverState,
      standby,
    };
  });
  await annotate(`${storedKb(snapshot)} kB`);
  expect(fitsIn(1, snapshot)).toBe(true);

  const unwritten = mapValues(snapshot.partitions, (it) => ({ ...it, standby: { ...it.standby, unreplicated: [] } }));
  const diverting = { ...snapshot, partitions: { ...unwritten, ...ofDiverted } };
  await annotate(`${storedKb(diverting)} kB with diverted records in place of foreign ones`);
  expect(fitsIn(1, diverting)).toBe(true);
});

test("so does a plan with 20,000 grants, suspended on both sides", async ({ annotate }) => {
  const users = range(0, 5).map(() => noise(32));
  const mirroredGrants = TOPICS.flatMap(({ name }) =>
    users.flatMap((user) => ["read", "write"].map((right) => ({ user, right, resource: name }))),
  );
  const record = { mirroredGrants, suspendedGrants: ["a", "b"].map((cluster) => ({ cluster, items: mirroredGrants })) };
  await annotate(`${storedKb(record)} kB`);
  expect([mirroredGrants.length, fitsIn(0.8, record)]).toEqual([20_000, true]);
});

test("on Kafka, stretches of unreplicated writes past a partition's share are joined, and none is forgotten", () => {
  const place = new WriterState(firstWriting("orders"), 64, 2);
  const unreplicated = [0, 10, 20, 30].map((from) => ({ from, to: from + 1 }));
  place.passed({ offset: 40, unreplicated, last: undefined, unmatched: false });
  expect(place.unreplicated).toEqual([
    { from: 0, to: 1 },
    { from: 10, to: 31 },
  ]);
});

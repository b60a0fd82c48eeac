import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { decodeEntry, type Entry, journalTopic } from "../../brokers/api/journal.ts";
import { type StandbyState, standbyStateSchema } from "../../brokers/api/pipe/position-sync.ts";
import { producerIdOf } from "../../brokers/kafka/protocol/producer-ids.ts";
import { WriterState } from "../../brokers/kafka/sink/writer-state.ts";
import { commonStatus } from "../../crds/schema/common.ts";
import { KINDS } from "../../crds/schema/kinds.ts";
import type { Secret } from "../../kube/secrets.ts";
import { generationIn } from "../../operator/decide/credentials/generation.ts";
import { directionLogin, signingKeyOf } from "../../operator/decide/credentials/logins.ts";
import { ownerRecordSchema } from "../../operator/decide/model/owner-record.ts";
import { claimSchema } from "../../operator/decide/model/rights/claims.ts";
import { planRecordSchema } from "../../operator/decide/plan/record.ts";
import { decideRemote } from "../../operator/decide/remote/decide.ts";
import { linkRecordSchema } from "../../pod-contract/link-record.ts";
import { snapshotSchema } from "../../pod-contract/progress.ts";
import { isSignedBy } from "../../pod-contract/signing.ts";
import { readAccessFile } from "../../replicator/read-access.ts";
import { Model } from "../failover/model.ts";
import { setUp } from "../narad/harness.ts";
import { waitFor } from "../sandbox/process.ts";
import { inRepository } from "../sandbox/repository.ts";
import { firstWriting, sinkOptions } from "../support/copying.ts";
import { readAndWritten } from "./round-trip.ts";

// The samples are what earlier releases have stored. Add to them; never change one to make a test pass.
const pathOf = (name: string) => inRepository(`test/formats/samples/${name}.json`);
const sample = (name: string) => JSON.parse(readFileSync(pathOf(name), "utf8"));
const entryOf = (name: string) => decodeEntry(readFileSync(pathOf(name))) as Entry;
const newer = (name: string) => JSON.stringify({ ...sample(name), format: 2 });

describe.each([
  ["identity", z.string()],
  ["owner", ownerRecordSchema],
  ["remote", claimSchema],
  ["plan", planRecordSchema],
  ["link", linkRecordSchema],
  ["link-restore", linkRecordSchema],
  ["progress", snapshotSchema],
] as [string, z.ZodType][])("a journal's %s entry", (name, schema) => {
  test("opens whole", () => {
    const { key, version, value } = sample(name);
    expect({ ...entryOf(name), value: readAndWritten(entryOf(name), schema) }).toEqual({ key, version, value });
  });

  test("of a newer format stops the reader of a control journal, and says to upgrade", () => {
    expect(() => decodeEntry(Buffer.from(newer(name)))).toThrow(
      "has format 2 and this release reads format 1. Upgrade",
    );
  });
});

test("a packed entry opens as the plain one does", () => {
  expect(entryOf("plan-packed")).toEqual(entryOf("plan"));
});

test("a progress entry's signature still holds", () => {
  expect(isSignedBy(sample("link").value.signers, entryOf("progress"))).toBe(true);
});

test("the Kafka sink's memo opens whole", () => {
  const predecessors = [{ writer: "earlier", after: 0, driverState: undefined }];
  const open = (driverState: unknown) =>
    new WriterState({ ...firstWriting("orders"), driverState, predecessors }, 64, 50).driverState(64);
  const { earlierTail, ...unchanged } = sample("memo-kafka");
  const producerId = String(producerIdOf({ writer: "earlier", idLayout: firstWriting("orders").idLayout }));
  const searches = [{ producerId, sourceNext: 0, targetNext: earlierTail }];
  expect(open(sample("memo-kafka"))).toEqual({ ...unchanged, searches });
  expect(open(sample("memo-kafka-searches"))).toEqual(sample("memo-kafka-searches"));
});

test("the Narad sink's memos open whole", async (context) => {
  const { broker } = await setUp(context);
  const topics = [{ name: "orders", id: "t1" }];
  const open = (stored: { standby: unknown; memo: unknown }) => {
    const start = {
      partitions: { "orders/0": { next: 90, standby: standbyStateSchema.parse(stored.standby) } },
      sourceStartOffsets: {},
      targetStartOffsets: {},
      driverState: stored.memo,
    };
    const positionSyncer = broker.sink(topics, sinkOptions()).positionSyncer(broker.source(topics), start);
    return {
      standby: z.encode(standbyStateSchema, positionSyncer.state("orders/0") as StandbyState),
      memo: positionSyncer.driverState(),
    };
  };
  expect(open(sample("memo-narad-doubts"))).toEqual(sample("memo-narad-doubts"));
  expect(open(sample("memo-narad"))).toMatchObject(sample("memo-narad"));
});

test("Narad's marker spares a new reader what came before it, and a newer one stops it", async (context) => {
  const { narad, broker } = await setUp(context);
  const [journal, topic] = [broker.journal("control"), journalTopic("control")];
  await journal.create();
  async function store(...records: unknown[]): Promise<void> {
    const count = narad.standIn.records(topic).length + records.length;
    for (const record of records) await narad.client.produce(topic, record, { partition: 0 });
    await waitFor("the records", () => narad.standIn.records(topic).length === count);
  }
  await store(sample("owner"), sample("identity"), sample("marker-narad"));
  expect([...(await journal.read()).keys()]).toEqual(["identity"]);
  await store(JSON.parse(newer("marker-narad")));
  await expect(journal.read()).rejects.toThrow("Upgrade Understudy");
});

describe("a Remote's Secret", () => {
  const secretOf = (json: string) => ({ metadata: { name: "s" }, data: { "generation.json": btoa(json) } }) as Secret;

  test("opens whole, and gives the logins and the key that it always gave", () => {
    const generation = generationIn(secretOf(JSON.stringify(sample("generation"))));
    expect(generation).toEqual(sample("generation"));
    const credentials = { remote: "dr/a-b", generation, given: new Map() };
    expect(directionLogin(credentials, "a", "b")).toEqual({
      username: "repl-from-a-6d32dc4d5e6f",
      password: "VDlMR1NSA1N4QKzD7-vDzacK24qgeLGwkvdvER8gV0I",
    });
    expect(signingKeyOf(credentials, "dr/orders")?.signer).toBe("_bIs4q6BZ0Vv4KnG5PpYO-pL6FwR-4vJuEQU8fCua74");
  });

  test("of a newer format stalls the Remote, says to upgrade, and is not replaced", () => {
    const { a, b, remote, install } = Model.protecting();
    const { outcome, secret } = decideRemote({
      remote,
      install,
      pair: [a.observe([]), b.observe([])],
      secret: secretOf(newer("generation")),
      given: new Map(),
      links: [],
      linksInNamespace: [],
      newGeneration: sample("generation"),
      now: { ms: 0, monotonicMs: 0 },
      deletingForMs: undefined,
    });
    expect([outcome.state, outcome.message, secret]).toEqual([
      "stalled",
      expect.stringContaining("Upgrade"),
      undefined,
    ]);
  });
});

describe("a pod's access file", () => {
  test("opens whole", async () => {
    expect(await readAccessFile(pathOf("access"))).toEqual(sample("access"));
  });

  test("of a newer format says which image to run", async () => {
    const dir = mkdtempSync(join(tmpdir(), "understudy-format-"));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    writeFileSync(join(dir, "access.json"), newer("access"));
    await expect(readAccessFile(join(dir, "access.json"))).rejects.toThrow("image that matches the operator");
  });
});

test.each(KINDS)("a stored $kind opens whole", (definition) => {
  const { spec, status } = sample(`resource-${definition.kind.toLowerCase()}`);
  const laterDefaults = definition.kind === "ReplicationLink" && { mode: "standby" };
  expect(definition.spec.parse(spec)).toEqual({ ...laterDefaults, ...spec });
  expect(definition.status.extend(commonStatus.shape).parse(status)).toEqual(status);
});

import { expect, test } from "vitest";
import type { Entry } from "../../brokers/api/journal.ts";
import { connect } from "../../brokers/drivers.ts";
import { BrokerProbe } from "../../operator/observe/broker/probe.ts";
import { topicIdsOf } from "../../pod-contract/link-record.ts";
import { progressKey, type Snapshot, snapshotsOf } from "../../pod-contract/progress.ts";
import { isSignedBy, SigningKey } from "../../pod-contract/signing.ts";
import { setUp } from "../replicator/harness.ts";
import { waitFor } from "../sandbox/process.ts";
import { signers, signingKey } from "../support/signing.ts";

const own = new SigningKey(signingKey);
const strangers = new SigningKey(Buffer.alloc(32, 2).toString("base64url"));
const stored = (entry: Entry): Entry => JSON.parse(JSON.stringify(entry));
const ENTRY = {
  key: "progress/dr/orders/0",
  version: 7,
  value: { next: 3, driverState: undefined, 9: "é", ratio: 0.1 + 0.2 },
};

test("a signature outlasts the journal, and covers the key, the version and the value", () => {
  const signed = stored(own.sign(ENTRY));
  const withValue = (change: object): Entry => ({ ...signed, value: { ...(signed.value as object), ...change } });
  expect(isSignedBy(signers, signed)).toBe(true);
  const forgeries = [
    ENTRY,
    strangers.sign(ENTRY),
    { ...signed, key: "progress/dr/orders/1" },
    { ...signed, version: 8 },
    { ...signed, value: null },
    withValue({ next: 4 }),
    withValue({ signature: "" }),
    withValue({ signature: (strangers.sign(ENTRY).value as Snapshot).signature }),
  ];
  expect(forgeries.filter((entry) => isSignedBy(signers, entry))).toEqual([]);
});

test("checkpoints forged by another replicator reach neither the operator nor the pod, which writes over them", async (context) => {
  const { b, link, topic, untilCopied } = await setUp(context);
  const broker = connect(b.connection);
  const probe = new BrokerProbe("b", broker);
  context.onTestFinished(() => probe.close());
  const { writerSeed: name, flow } = link.record();
  const seenByOperator = async () => snapshotsOf((await probe.observe([])).progress, name);
  const standby = { checked: 0, unreplicated: [], expired: 0 };
  const copied = { pair: flow.topics.map(topicIdsOf).join(), next: 10, copied: 10, dropped: 0, skipped: 0, standby };
  const value = {
    flow: 1,
    user: "x",
    recoveries: {},
    partitions: { [`${topic}/0`]: copied },
    drained: 2,
    positioned: 2,
  };
  const forge = (ordinal: number, version: number) =>
    broker
      .journal("progress")
      .put(strangers.sign({ key: progressKey(name, ordinal), version, value: { ...value, ordinal } }));

  await link.produce(0, 10, { partition: 0 });
  await Promise.all([forge(0, 2 ** 40), forge(5, 1)]);
  await waitFor("the forgeries to be stored", async () => (await link.snapshots()).length === 2);
  expect(await seenByOperator()).toEqual([]);

  const pod = link.start();
  expect(await untilCopied(10)).toHaveLength(10);
  await waitFor("the pod's own entry", async () => (await seenByOperator()).length > 0);
  await pod.stop();
  await seenByOperator();
  await forge(0, 2 ** 41);
  await link.untilSnapshot("the forgery to be stored", ({ drained }) => drained === 2);
  expect((await seenByOperator()).map(({ signer, drained }) => [signer, drained])).toEqual([[own.signer, undefined]]);
});

test("a pod whose key has been struck from its orders copies nothing until it is listed again", async (context) => {
  const { link, untilCopied } = await setUp(context);
  await link.order({ signers: [strangers.signer] });
  await link.produce(0, 3);
  const pod = link.start();
  await waitFor("the pod to start", () => link.logged.some((line) => line.includes("access loaded")));
  await pod.stop();
  expect([await link.snapshots(), link.logged.filter((line) => line.includes('"copying"'))]).toEqual([[], []]);

  await link.order({ signers });
  link.start();
  expect(await untilCopied(3)).toEqual([0, 1, 2]);
});

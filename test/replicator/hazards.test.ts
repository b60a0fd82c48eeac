import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { range, unique } from "../../common/collections.ts";
import { freePort, startProcess, waitFor } from "../sandbox/process.ts";
import { inRepository } from "../sandbox/repository.ts";
import { startTestNarad } from "../support/brokers.ts";
import { waitTogether } from "../support/concurrent.ts";
import { createLink, numbers, setUp } from "./harness.ts";

waitTogether();

test.concurrent("a pod that is sealed makes none of the acks that its flow still owed", async (context) => {
  const { b, link, topic, stallWrites } = await setUp(context);
  for (const n of range(100, 104)) await b.client.produce(topic, { n }, { partition: 0 });
  await link.amendFlow({ targetStartOffsets: { [`${topic}/0`]: 4 } });
  await link.produce(0, 3, { partition: 0 });
  stallWrites();
  link.start();
  await link.untilSnapshot("a full round", ({ positionSync }) => positionSync?.ok);

  await link.order({ phase: { name: "sealed", sealEpoch: 3 } });
  let polls = 0;
  const countPolls = (path: string) => void (path === "/v1/topics/understudy.control" && polls++);
  b.standIn.intercept(({ path }) => (path.includes(`${topic}/produce`) ? { status: 500 } : countPolls(path)));
  await waitFor("the pod to have obeyed", () => polls >= 3);
  b.standIn.intercept(({ path }) => countPolls(path));
  await waitFor("longer than a retry and a round of acks", () => polls >= 15);
  expect(numbers(await b.client.takeAll(topic))).toEqual(range(100, 104));
});

test.concurrent("after 20 SIGKILLs nothing is lost, and only what no checkpoint covered is repeated", async (context) => {
  const [a, b] = await Promise.all([startTestNarad("a"), startTestNarad("b")]);
  const link = await createLink(a, b, { settings: { lanes: 1 } });
  const dir = mkdtempSync(join(tmpdir(), "understudy-pod-"));
  context.onTestFinished(async () => {
    await link.close();
    await Promise.all([a.stop(), b.stop()]);
    rmSync(dir, { recursive: true });
  });
  writeFileSync(join(dir, "access.json"), JSON.stringify(link.access()));
  const program = [process.execPath, inRepository("dist/cmd/understudy.js"), "replicator"];
  const copies = async () => numbers(await b.client.readAll(link.topic));

  const checkpoints: number[] = [];
  for (const round of range(0, 20)) {
    await link.produce(round * 3, round * 3 + 3, { partition: 0 });
    const flags = [`--access-file=${dir}/access.json`, "--listen-host=127.0.0.1", `--listen-port=${await freePort()}`];
    const pod = startProcess([...program, ...flags], { env: { POD_NAME: "pod-0" }, logFile: join(dir, "log") });
    context.onTestFinished(() => pod.stop());
    // Every fifth lives to journal a checkpoint. The others die part of the way through their records.
    if (round % 5 === 4) await link.untilCheckpointed(round * 3 + 3);
    else await waitFor("a new copy", async () => (await copies()).includes(round * 3));
    await sleep(round);
    pod.signal("SIGKILL");
    await pod.exited;
    checkpoints.push((await link.partition(0))?.next ?? 0);
  }

  await waitFor("the last copy", async () => (await copies()).includes(59));
  const copied = await copies();
  expect(unique(copied)).toEqual(range(0, 60));
  const restartsBelow = (n: number) => checkpoints.filter((next, round) => next <= n && n < round * 3 + 3).length;
  expect(range(0, 60).filter((n) => copied.filter((it) => it === n).length > 1 + restartsBelow(n))).toEqual([]);
});

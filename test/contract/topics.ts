import { expect } from "vitest";
import { waitFor } from "../sandbox/process.ts";
import { uniqueName } from "../support/brokers.ts";
import { type Clause, fullName, newTopic, produceNumbers, topicOf, topicSpec } from "./harness.ts";

export function topicClauses(clause: Clause): void {
  clause("describes its release, nodes and capabilities", async ({ broker, harness }) => {
    await broker.journal("progress").create();
    const info = await broker.describe();
    expect(info.release).toMatch(harness.release);
    expect(info.nodes).toBe(1);
    expect(info.capabilities).toEqual(expect.arrayContaining(harness.capabilities));
  });

  clause("finds topics by name and by prefix, and never lists a journal", async (subject) => {
    const { broker } = subject;
    const stem = fullName(subject, `${uniqueName("shop")}.`);
    for (const name of ["orders", "orders.eu", "mail"]) await newTopic(subject, { name: stem + name });
    await broker.journal("progress").create();
    const found = async (...patterns: string[]) => [...(await broker.topics(patterns)).keys()].sort();
    expect(await found(`${stem}orders`, `${stem}absent`)).toEqual([`${stem}orders`]);
    expect(await found(`${stem}orders*`)).toEqual([`${stem}orders`, `${stem}orders.eu`]);
    // Other tests on the same broker have topics of diverted records.
    const ours = await found(fullName(subject, "understudy*"));
    expect(ours.filter((name) => !name.startsWith("understudy.stranded."))).toEqual([]);
    expect(await found()).toEqual([]);
  });

  clause("creates a topic as specified, and doing so again changes nothing", async (subject) => {
    const { initial, fixed } = subject.harness.settings;
    const name = fullName(subject, uniqueName("topic"));
    const spec = topicSpec({ name, partitions: 4, settings: initial, fixedSettings: fixed });
    await subject.broker.ensureTopic(spec);
    const created = await topicOf(subject, spec.name);
    expect(created).toMatchObject({ ...spec, bounds: Array(4).fill({ oldest: 0, end: 0 }) });
    await subject.broker.ensureTopic(spec);
    expect(await topicOf(subject, spec.name)).toEqual(created);
  });

  clause("grows a topic and changes its settings, keeps its records, and never shrinks it", async (subject) => {
    const { initial, changed } = subject.harness.settings;
    const name = await newTopic(subject, { settings: initial });
    await produceNumbers(subject, name, 2);
    const spec = topicSpec({ name, partitions: 5, retentionMs: 7_200_000, settings: changed });
    await subject.broker.ensureTopic(spec);
    await subject.broker.ensureTopic({ ...spec, partitions: 3 });
    expect(await topicOf(subject, name)).toMatchObject(spec);
    expect(await subject.cluster.read(name, 2)).toHaveLength(2);
  });

  clause("reports a definition that the broker will not have as refused", async (subject) => {
    await expect(newTopic(subject, { name: "no spaces/allowed" })).rejects.toMatchObject({ code: "refused" });
  });

  clause("reports a closed connection as unavailable", async ({ cluster, connect }) => {
    const broker = connect(cluster.connection);
    await broker.close();
    await expect(broker.describe()).rejects.toMatchObject({ code: "unavailable" });
  });
}

export function topicIdClauses(clause: Clause): void {
  clause("tells a topic that was created again from the one that was linked", async (subject) => {
    const name = await newTopic(subject);
    const { id } = await topicOf(subject, name);
    const source = subject.broker.source([{ name, id }]);
    // An identity can be as coarse as the second of creation.
    const second = Math.floor(Date.now() / 1000);
    await waitFor("the next second", () => Math.floor(Date.now() / 1000) > second);
    await subject.cluster.deleteTopic(name);
    await expect(source.bounds(name)).rejects.toMatchObject({ code: "topicMissing" });
    await newTopic(subject, { name });
    expect((await topicOf(subject, name)).id).not.toBe(id);
    await expect(source.bounds(name)).rejects.toMatchObject({ code: "topicReplaced" });
  });
}

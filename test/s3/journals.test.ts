import { expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { emptyArchive, useStore } from "./harness.ts";

useStore();

// The contract's own clauses write to a journal as to a topic, so these are their counterparts.

test("a journal is missing until created, ignores garbage, and refuses a newer format", async () => {
  const { connect, client, prefix } = emptyArchive();
  const journal = connect().journal("control");
  await expect(journal.read()).rejects.toMatchObject({ code: "topicMissing" });
  await journal.create();
  await journal.create();
  const misplaced = '{"format":1,"key":"other","version":9,"value":1}';
  for (const [index, body] of ["text", "null", "{}", misplaced, Buffer.from([0xff, 0])].entries())
    await client.put(`${prefix}/journals/control/${index}.json`, body);
  await journal.put({ key: "0", version: 1, value: "kept" });
  expect([...(await journal.read()).values()]).toEqual([{ key: "0", version: 1, value: "kept" }]);

  await client.put(`${prefix}/journals/control/newer.json`, '{"format":2}');
  const reader = connect().journal("control");
  await expect(reader.read()).rejects.toMatchObject({ code: "newerFormat" });
  await expect(reader.read()).rejects.toMatchObject({ code: "newerFormat" });
});

test.each(["control", "progress"] as const)("%s: the highest version wins, whoever writes when", async (name) => {
  const { connect } = emptyArchive();
  const [reader, ...writers] = range(0, 4).map(() => connect().journal(name));
  await reader?.create();
  await reader?.read();
  const orders = { "rising/x": [1, 2, 3], rising: [1, 2, 3], "../falling": [3, 2, 1], "mixed é//": [2, 3, 1] };
  for (const [key, versions] of Object.entries(orders))
    for (const [index, version] of versions.entries()) await writers[index]?.put({ key, version, value: version });
  await Promise.all(writers.map((writer, index) => writer.put({ key: "raced", version: index + 1, value: index + 1 })));
  const entries = await waitFor("the entries", async () => {
    const read = await reader?.read();
    return read?.get("raced")?.version === 3 ? read : undefined;
  });
  expect([...entries.values()].map(({ value }) => value)).toEqual([3, 3, 3, 3, 3]);
});

test("a heartbeat is one write, and an idle control journal is polled without listing", async () => {
  const gateway = await emptyArchive().gateway();
  const [control, progress] = [gateway.broker.journal("control"), gateway.broker.journal("progress")];
  await Promise.all([control.create(), progress.create()]);
  await progress.put({ key: "pod", version: 1, value: 1 });
  gateway.seen.length = 0;
  await progress.put({ key: "pod", version: 2, value: 2 });
  expect(gateway.seen.map(({ method }) => method)).toEqual(["PUT"]);

  const first = await control.read();
  gateway.seen.length = 0;
  await waitFor("a poll", async () => (await control.read()) === first && gateway.seen.length > 0);
  expect(gateway.seen).toMatchObject([{ method: "GET", status: 304 }]);
});

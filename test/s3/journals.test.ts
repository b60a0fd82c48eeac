import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import type { JournalName } from "../../brokers/api/journal.ts";
import { range } from "../../common/collections.ts";
import { entryClauses } from "../contract/entries.ts";
import type { Clause, Subject } from "../contract/harness.ts";
import { journalClauses } from "../contract/journals.ts";
import { waitFor } from "../sandbox/process.ts";
import { emptyArchive, useStore } from "./harness.ts";

useStore();

/** The contract's clauses on journals, which ask nothing else of a cluster. */
const clause: Clause = (name, body) =>
  test(name, () => {
    const { connect, connection, client, prefix } = emptyArchive();
    async function writeToJournal(journal: JournalName, payload: Buffer | string): Promise<void> {
      const key = /"key":"(\w+)"/.exec(payload.toString())?.[1] ?? randomUUID();
      await client.put(`${prefix}/journals/${journal}/${key}.json`, payload);
      await client.put(`${prefix}/journals/${journal}.json`, JSON.stringify({ format: 1, change: randomUUID() }));
      // The clause reads at once after this entry, and a reader asks the store about once a second.
      if (journal === "control" && payload.includes('"format":2')) await sleep(1000);
    }
    return body({ broker: connect(), connect, cluster: { connection, writeToJournal } } as unknown as Subject);
  });

journalClauses(clause);
entryClauses(clause);

test("an entry counts only under its own key", async () => {
  const { connect, client, prefix } = emptyArchive();
  const journal = connect().journal("control");
  await journal.create();
  await client.put(`${prefix}/journals/control/mine.json`, '{"format":1,"key":"other","version":9,"value":1}');
  await journal.put({ key: "other", version: 1, value: "kept" });
  expect([...(await journal.read()).values()]).toEqual([{ key: "other", version: 1, value: "kept" }]);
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

import { expect } from "vitest";
import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import { type Clause, untilJournalHolds, writeToJournal } from "./harness.ts";

export function journalClauses(clause: Clause): void {
  clause(
    "a journal is missing until created, ignores garbage, and refuses a newer format",
    async (subject) => {
      const journal = subject.broker.journal("control");
      await expect(journal.read()).rejects.toMatchObject({ code: "topicMissing" });
      await journal.create();
      await journal.create();
      const garbage = ["text", "null", "{}", '{"format":1,"key":7}', Buffer.from([0xff, 0])];
      for (const payload of garbage) await writeToJournal(subject, "control", { key: "garbage", payload });
      await journal.put({ key: "plan", version: 1, value: "kept" });
      await untilJournalHolds(subject, "control", garbage.length + 1);
      expect([...(await journal.read()).values()]).toEqual([{ key: "plan", version: 1, value: "kept" }]);

      await writeToJournal(subject, "control", { key: "newer", payload: '{"format":2}' });
      await untilJournalHolds(subject, "control", garbage.length + 2);
      await expect(journal.read()).rejects.toMatchObject({ code: "newerFormat" });
      await expect(journal.read()).rejects.toMatchObject({ code: "newerFormat" });
    },
    "fresh",
  );

  clause("a journal's highest version wins in any order", async (subject) => {
    const journal = subject.broker.journal("control");
    await journal.create();
    const orders = { rising: [1, 2, 3], falling: [3, 2, 1], mixed: [2, 3, 1] };
    for (const [key, versions] of Object.entries(orders)) {
      for (const version of versions) await journal.put({ key, version, value: `v${version}` });
    }
    await untilJournalHolds(subject, "control", 9);
    const entries = await journal.read();
    expect(Object.keys(orders).map((key) => entries.get(key)?.value)).toEqual(["v3", "v3", "v3"]);
  });

  clause(
    "a new reader sees every key of a journal that has been rewritten",
    async ({ broker, cluster, connect }) => {
      const journal = broker.journal("progress");
      await journal.create();
      await journal.put({ key: "quiet", version: 1, value: "written once" });
      for (const version of range(1, 41)) await journal.put({ key: "busy", version, value: version });
      await waitFor("the last entry", async () => (await journal.read()).get("busy")?.version === 40);
      await journal.maintain?.();
      await journal.put({ key: "later", version: 1, value: true });
      await waitFor("the later entry", async () => (await journal.read()).has("later"));

      const reader = connect(cluster.connection);
      const entries = await reader.journal("progress").read().finally(reader.close);
      const values = Object.fromEntries([...entries].map(([key, { value }]) => [key, value]));
      expect(values).toEqual({ quiet: "written once", busy: 40, later: true });
    },
    "fresh",
  );
}

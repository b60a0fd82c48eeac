import { randomBytes } from "node:crypto";
import { expect } from "vitest";
import { LARGE_STORED_BYTES, MAX_STORED_BYTES } from "../../brokers/api/packing.ts";
import { waitFor } from "../sandbox/process.ts";
import { type Clause, writeToJournal } from "./harness.ts";

/** Text that packs to about this many bytes, and no fewer. */
const noise = (bytes: number) => randomBytes(bytes * 0.75).toString("base64");

export function entryClauses(clause: Clause): void {
  clause(
    "a journal holds an entry at the stated limit, and refuses one past it unsent",
    async ({ broker }) => {
      const journal = broker.journal("progress");
      await journal.create();
      const limit = (await broker.describe()).takesLargeEntries ? LARGE_STORED_BYTES : MAX_STORED_BYTES;
      const [key, value] = ["largest", noise(limit - limit / 80)];
      await journal.put({ key, version: 1, value });
      await expect(journal.put({ key, version: 2, value: noise(limit) })).rejects.toThrow("too large");
      await waitFor("the entry", async () => (await journal.read()).get(key)?.value === value);
    },
    "fresh",
  );

  clause(
    "in the progress journal, a newer format or a huge version stops no reader, and the first is kept as written",
    async (subject) => {
      const journal = subject.broker.journal("progress");
      await journal.create();
      const stored = '{"format":2,"key":"newer","version":5,"later":true}';
      await writeToJournal(subject, "progress", { key: "newer", payload: stored });
      await writeToJournal(subject, "progress", { key: "nameless", payload: '{"format":2}' });
      await journal.put({ key: "newer", version: 4, value: "older" });
      await journal.put({ key: "plain", version: Number.MAX_SAFE_INTEGER, value: "forged" });
      await journal.put({ key: "plain", version: 1, value: "honest" });
      await waitFor("the last entry", async () => (await journal.read()).has("plain"));
      await journal.maintain?.();

      const reader = subject.connect(subject.cluster.connection);
      const entries = await reader.journal("progress").read().finally(reader.close);
      expect({ newer: entries.get("newer"), plain: entries.get("plain") }).toEqual({
        newer: { key: "newer", version: 5, newer: { format: 2, stored } },
        plain: { key: "plain", version: 1, value: "honest" },
      });
    },
    "fresh",
  );
}

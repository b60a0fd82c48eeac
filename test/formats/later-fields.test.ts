import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { z } from "zod";
import { decodeEntry, entryValue } from "../../brokers/api/journal.ts";
import { readersRecordSchema } from "../../operator/decide/link/groups/readers-record.ts";
import { planRecordSchema } from "../../operator/decide/plan/record.ts";
import { linkRecordSchema } from "../../pod-contract/link-record.ts";
import { snapshotSchema } from "../../pod-contract/progress.ts";
import { inRepository } from "../sandbox/repository.ts";

/** The journals' reader adds this to a record that both sides hold. */
const revised = { revision: z.int() };

// These samples hold what format 1 has gained since the first release. Never change one to make a test pass.
test.each([
  ["readers", readersRecordSchema],
  ["plan-2", planRecordSchema.extend(revised)],
  ["link-2", linkRecordSchema.extend(revised)],
  ["progress-2", snapshotSchema],
] as [string, z.ZodType][])("a journal's %s entry opens whole", (name, schema) => {
  const stored = readFileSync(inRepository(`test/formats/samples/${name}.json`));
  expect(entryValue(decodeEntry(stored), schema)).toEqual(JSON.parse(stored.toString()).value);
});

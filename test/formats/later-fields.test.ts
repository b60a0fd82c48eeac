import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import type { z } from "zod";
import { decodeEntry } from "../../brokers/api/journal.ts";
import { readersRecordSchema } from "../../operator/decide/link/groups/readers-record.ts";
import { planRecordSchema } from "../../operator/decide/plan/record.ts";
import { linkRecordSchema } from "../../pod-contract/link-record.ts";
import { snapshotSchema } from "../../pod-contract/progress.ts";
import { inRepository } from "../sandbox/repository.ts";
import { readAndWritten } from "./round-trip.ts";

// These samples hold what format 1 has gained since the first release. Never change one to make a test pass.
test.each([
  ["readers", readersRecordSchema],
  ["plan-2", planRecordSchema],
  ["plan-given", planRecordSchema],
  ["link-2", linkRecordSchema],
  ["link-children", linkRecordSchema],
  ["link-3", linkRecordSchema],
  ["link-log-versions", linkRecordSchema],
  ["link-own-journal", linkRecordSchema],
  ["link-predecessors", linkRecordSchema],
  ["progress-2", snapshotSchema],
  ["progress-log-versions", snapshotSchema],
  ["progress-version-starts", snapshotSchema],
] as [string, z.ZodType][])("a journal's %s entry opens whole", (name, schema) => {
  const stored = readFileSync(inRepository(`test/formats/samples/${name}.json`));
  expect(readAndWritten(decodeEntry(stored), schema)).toEqual(JSON.parse(stored.toString()).value);
});

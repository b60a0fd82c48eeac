import { z } from "zod";
import { type Entry, entryValue } from "../../brokers/api/journal.ts";

/** An entry's value as this release would store it again after reading it. Nothing may be lost or renamed. */
export function readAndWritten(entry: Entry | undefined, schema: z.ZodType): unknown {
  const written = z.encode(schema, entryValue(entry, schema));
  // `readJournals` adds the revision to a record that both sides hold, outside the record's own schema.
  const revised = z.object({ revision: z.int() }).safeParse(entry?.value).data;
  return revised ? { ...(written as object), ...revised } : written;
}

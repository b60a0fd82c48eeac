import type { LinkWriters, LogReader } from "./api/log-reader.ts";
import type { Connection } from "./api/model/connection.ts";
import { type DriverName, driverName } from "./descriptions.ts";
import { KafkaLogReader } from "./kafka/verify/log-reader.ts";

/** The drivers that have the trait `hasLogReader`. */
const LOG_READERS: Partial<Record<DriverName, new (connection: Connection, writers: LinkWriters) => LogReader>> = {
  kafka: KafkaLogReader,
};

/** Dials nothing until the first call. */
export function openLogReader(connection: Connection, writers: LinkWriters): LogReader {
  const Reader = LOG_READERS[driverName(connection.driver)];
  if (!Reader) throw new Error(`The ${connection.driver} driver cannot read records for a verification.`);
  return new Reader(connection, writers);
}

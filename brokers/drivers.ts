import type { Broker, Connection, Driver } from "./api/broker.ts";
import type { Pipe } from "./api/copying.ts";
import { kafka } from "./kafka/driver.ts";
import { narad } from "./narad/driver.ts";
import { pulsar } from "./pulsar/driver.ts";
import { s3 } from "./s3/driver.ts";

const DRIVERS = new Map<string, Driver>([
  ["kafka", kafka],
  ["narad", narad],
  ["s3", s3],
  ["pulsar", pulsar],
]);

export function driverNamed(name: string): Driver {
  const driver = DRIVERS.get(name);
  if (!driver) throw new Error(`This release has no driver "${name}". It has: ${[...DRIVERS.keys()].join(", ")}.`);
  return driver;
}

export function connect(connection: Connection): Broker {
  return driverNamed(connection.driver).connect(connection);
}

export function connectPipe(connection: Connection): Broker & Pipe {
  const broker = connect(connection);
  if (!broker.source || !broker.sink) throw new Error(`The ${connection.driver} driver copies without replicators.`);
  return { ...broker, source: broker.source, sink: broker.sink };
}

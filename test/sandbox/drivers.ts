import type { SandboxDriver } from "./driver.ts";
import { kafka } from "./kafka/driver.ts";
import { narad } from "./narad/driver.ts";
import { pulsar } from "./pulsar/driver.ts";

const DRIVERS = [kafka, narad, pulsar];

export const DEFAULT_DRIVER = kafka.name;
export const DRIVER_NAMES = DRIVERS.map(({ name }) => name);

export function sandboxDriver(name: string): SandboxDriver {
  const driver = DRIVERS.find((candidate) => candidate.name === name);
  if (!driver) throw new Error(`Unknown driver "${name}". The sandbox knows: ${DRIVER_NAMES.join(", ")}.`);
  return driver;
}

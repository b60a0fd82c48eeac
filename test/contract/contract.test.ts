import { KAFKA_HARNESS } from "./kafka.ts";
import { NARAD_HARNESSES } from "./narad.ts";
import { REDPANDA_HARNESS } from "./redpanda.ts";
import { holdToContract } from "./suite.ts";

// A new driver joins by adding its harness here, or in a file of its own if its broker is slow to start.
holdToContract([...NARAD_HARNESSES, KAFKA_HARNESS, REDPANDA_HARNESS]);

import { MEMORY_KAFKA_HARNESS } from "./memory-kafka.ts";
import { holdToContract } from "./suite.ts";

holdToContract([MEMORY_KAFKA_HARNESS]);

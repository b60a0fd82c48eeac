import { holdToContract } from "../contract/suite.ts";
import { PULSAR_HARNESS } from "./harness.ts";

holdToContract([PULSAR_HARNESS], 3);

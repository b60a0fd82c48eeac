import type { Benchmark } from "../benchmark.ts";
import { measureFleet } from "./scenario.ts";

export const benchmark: Benchmark = {
  targets: [
    { figure: "operatorCoreShare", atMost: 0.1 },
    { figure: "costGrowthVsLinear", atMost: 1 },
    { figure: "driftNoticedSeconds", atMost: 5 },
    { figure: "forcedMoveSeconds", atMost: 1.5 },
    { figure: "forcedMoveAtOnceSeconds", atMost: 1.5 },
    { figure: "forcingAllSeconds", atMost: 30 },
    { figure: "operatorRssMiB", atMost: 250 },
  ],
  run: (context) => measureFleet({ links: 200, topicsPerLink: 10 }, context),
};

import type { Benchmark } from "../benchmark.ts";
import { measureFleet } from "../fleet/scenario.ts";

/** `fleet` with five times the plans. It has the same number of topics, since each cluster is one small broker. */
export const benchmark: Benchmark = {
  targets: [],

  async run(context) {
    const figures = await measureFleet({ links: 1000, topicsPerLink: 2 }, context);
    return Object.fromEntries(Object.entries(figures).map(([name, value]) => [`${name}Of1000Plans`, value]));
  },
};

import type { Caches } from "../observe/caches.ts";

/** Undefined if unknown. An unknown value has no series, and is never exported as zero. */
type GaugeValue = number | boolean | undefined;

/** What a metric can read besides its own resource. */
export interface Surroundings {
  caches: Omit<Caches, "secrets">;
  /** The operator's own region, if it was given one. */
  region: string | undefined;
  nowMs: number;
}

/** A gauge with a series, or one for each set of `labels`, for each resource of a kind. */
export interface Metric<R> {
  name: string;
  help: string;
  labels?: string[];
  read(resource: R, surroundings: Surroundings): GaugeValue | [labels: Record<string, string>, value: GaugeValue][];
}

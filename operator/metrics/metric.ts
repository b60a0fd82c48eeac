import type { Caches } from "../runtime/inputs.ts";

/** Undefined if unknown. */
type Value = number | boolean | undefined;

export interface Surroundings {
  caches: Omit<Caches, "secrets">;
  /** The operator's own, if it was told. */
  region: string | undefined;
  nowMs: number;
}

/** A gauge with a series, or one for each set of `labels`, for each resource of a kind. */
export interface Metric<R> {
  name: string;
  help: string;
  labels?: string[];
  read(resource: R, surroundings: Surroundings): Value | [labels: Record<string, string>, value: Value][];
}

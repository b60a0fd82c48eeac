import type { TopicRef } from "../model/topics.ts";
import type { Sink, SinkOptions } from "./sink.ts";
import type { RangeSorter, SortRequest } from "./sorting.ts";
import type { Source } from "./source.ts";

/** The capability that replicator pods use: they read chunks from one cluster's source and write them to another's sink. */
export interface Pipe {
  /** `groups` are the patterns of the consumer groups whose positions the source should read. */
  source(topics: readonly TopicRef[], groups?: readonly string[]): Source;
  sink(topics: readonly TopicRef[], options: SinkOptions): Sink;
  /** Returns a sorter for each of the request's ranges. Absent if the broker keeps no order that delivery could break. */
  sortStranded?(request: SortRequest): Promise<RangeSorter[]>;
}

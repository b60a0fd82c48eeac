export { type Chunk, contentOf, type Format, type KafkaBatch, type QueueRecord } from "./model/chunk.ts";
export type { TopicRef } from "./model/topics.ts";
export type { Pipe } from "./pipe/pipe.ts";
export {
  type PositionSyncer,
  type PositionSyncStart,
  type StandbyPosition as Position,
  type StandbyState,
  standbyStateSchema,
} from "./pipe/position-sync.ts";
export {
  type OnRefusal,
  REFUSAL_REASONS,
  type Refusal,
  type Sink,
  type SinkOptions,
  type Writing,
} from "./pipe/sink.ts";
export type {
  Committed,
  Consumed,
  DispatchBacklog as Backlog,
  GroupReading,
  ReadLimit,
  Source,
} from "./pipe/source.ts";

export type { Arrival } from "./model/chunk.ts";
export type { Archived, EarlierIncarnation, Origin } from "./model/topics.ts";

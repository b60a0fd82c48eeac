import { z } from "zod";
import { count } from "./common.ts";

export const MAX_DIVERTED = 100;

export const DIVERTED_STATES = ["filling", "held", "delivering", "removing"] as const;

export const divertedOrder = z.object({
  id: z.string().min(1).max(300).describe("From `status.diverted[].id`."),
  action: z
    .enum(["deliver", "discard"])
    .describe("`deliver` appends the records to their own topic, after whatever is newer. `discard` deletes them."),
});
export type DivertedOrder = z.infer<typeof divertedOrder>;

export const divertedStatus = z.object({
  topic: z.string().describe("The topic that the records were written to."),
  heldIn: z.string().describe("The topic that holds them now, each in a partition of the same number."),
  cluster: z.string().describe("Where to read that topic."),
  records: count.optional().describe("How many it holds. On a queue, that includes any that were consumed."),
  compacted: z.boolean().optional().describe("Set if delivering them would replace the current values of their keys."),
  state: z.enum(DIVERTED_STATES).describe("`held` records wait for a person. While `filling`, more may be added."),
  id: z
    .string()
    .optional()
    .describe("Names exactly these records in `spec.diverted`. It changes when more are added, and with every move."),
});
export type DivertedStatus = z.infer<typeof divertedStatus>;

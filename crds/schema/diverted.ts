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
  heldIn: z.string().describe("The topic that contains them now. Each record keeps its partition number."),
  cluster: z.string().describe("The cluster on which to read that topic."),
  records: count
    .optional()
    .describe("How many records that topic contains. On a queue, this includes any that were consumed."),
  compacted: z.boolean().optional().describe("Set if delivering them would replace the current values of their keys."),
  state: z
    .enum(DIVERTED_STATES)
    .describe("In `held`, the records wait for a person to deliver or discard them. In `filling`, more may be added."),
  id: z
    .string()
    .optional()
    .describe("Names exactly these records in `spec.diverted`. It changes when more are added, and with every move."),
});
export type DivertedStatus = z.infer<typeof divertedStatus>;

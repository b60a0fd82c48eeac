import { z } from "zod";
import { duration } from "./common.ts";

export const s3Settings = z.object({
  bucket: z.string().min(3).max(255).describe("The bucket's name. It must exist."),
  prefix: z.string().max(512).optional().describe("The folder that holds everything. Default: the bucket's root."),
  region: z.string().max(63).default("us-east-1").describe("The region that requests are signed for."),
  segmentBytes: z
    .int()
    .min(1024)
    .max(16 * 1024 * 1024)
    .default(4 * 1024 * 1024)
    .describe("A segment is uploaded once it is this large."),
  segmentAge: duration.default("10s").describe("A segment is uploaded once its first record has waited this long."),
});

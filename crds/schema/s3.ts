import { z } from "zod";
import { duration, immutable, rules } from "./common.ts";

export const s3Settings = z.object({
  bucket: z
    .string()
    .min(3)
    .max(255)
    .meta(immutable("bucket cannot change; create another Cluster"))
    .describe("The bucket's name, with or without `s3://`. It must exist, and cannot change."),
  prefix: z
    .string()
    .max(512)
    .default("")
    .meta(
      rules(
        { rule: "self == oldSelf", message: "prefix cannot change; create another Cluster" },
        { rule: "!self.contains('://')", message: "takes a folder, like dr/orders; an s3:// URL goes in bucket" },
      ),
    )
    .describe("The folder that contains all of Understudy's objects; it cannot change. Empty for the bucket's root."),
  region: z.string().max(63).default("us-east-1").describe("The region that requests are signed for."),
  segmentBytes: z
    .int()
    .min(1024)
    .max(16 * 1024 * 1024)
    .default(4 * 1024 * 1024)
    .describe("A segment is uploaded once it is this large."),
  segmentAge: duration
    .meta(
      rules({
        rule: "!self.contains('d') && duration(self) >= duration('1s') && duration(self) <= duration('10m')",
        message: "must be from 1s to 10m",
      }),
    )
    .default("10s")
    .describe("A segment is uploaded once its first record has waited this long, from 1s to 10m."),
});

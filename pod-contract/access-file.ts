import { z } from "zod";
import { connectionSchema, loginSchema } from "../brokers/api/model/connection.ts";

/**
 * How a pod reaches its two clusters. The file comes from a mounted Secret, while the pod's orders come from the
 * control journal.
 */
export const accessFileSchema = z.object({
  format: z.literal(1),
  /** The link, as `namespace/name`. */
  link: z.string(),
  /** The source cluster's name. The pod serves only flows that start there. */
  from: z.string(),
  source: connectionSchema,
  target: connectionSchema,
  /** The private key with which the pod signs its progress entries. */
  signingKey: z.base64url().length(43),
  /** The login that writes stranded records to the source. Absent while there are none to recover. */
  recovery: loginSchema.optional(),
});
export type AccessFile = z.infer<typeof accessFileSchema>;

import { z } from "zod";

export const pulsarSettings = z.object({
  brokerServiceUrl: z
    .string()
    .max(2048)
    .optional()
    .describe(
      "Its `pulsar+ssl://` or `pulsar://` address, as the other cluster's brokers reach it. Default: the one in its own cluster entry.",
    ),
});

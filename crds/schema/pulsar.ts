import { z } from "zod";
import { ADDRESS_LIST_RULES } from "./address-rules.ts";
import { rules } from "./common.ts";

const url = z.string().min(1).max(2048);
const path = z
  .string()
  .max(1024)
  .regex(/^\/[^\s]+$/);

export const pulsarSettings = z.object({
  serviceUrl: url
    .optional()
    .describe(
      "This cluster's `https://` or `http://` admin address, as the other cluster's brokers reach it. Default: the address in this cluster's own entry in Pulsar.",
    ),
  brokerServiceUrl: url
    .optional()
    .describe(
      "This cluster's `pulsar+ssl://` or `pulsar://` address, as the other cluster's brokers reach it. Default: the address in this cluster's own entry in Pulsar.",
    ),
  trustCertsFile: path
    .optional()
    .describe(
      "A file on the other cluster's brokers with the certificates to trust for this cluster. Default: the file that their entry for this cluster names, or else their JVM's trust store.",
    ),
  tokenFile: path
    .optional()
    .describe(
      "A file on the other cluster's brokers with the Remote's token for this cluster. The brokers read it for each connection. Default: the token is written into their entry for this cluster, and a new token takes effect when they restart.",
    ),
  bookieEndpoints: z
    .array(url)
    .min(1)
    .max(256)
    .meta(rules(...ADDRESS_LIST_RULES))
    .optional()
    .describe("Every bookie's HTTP admin URL, from which the zone audit reads the journal's settings."),
});

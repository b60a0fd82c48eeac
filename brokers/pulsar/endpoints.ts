import { z } from "zod";
import { splitList } from "../../common/text.ts";
import type { Connection } from "../api/model/connection.ts";
import { baseUrl, baseUrls } from "../net/urls.ts";

const settingsSchema = z.object({
  serviceUrl: z.string().optional(),
  brokerServiceUrl: z.string().optional(),
  trustCertsFile: z.string().optional(),
  tokenFile: z.string().optional(),
  bookieEndpoints: z.array(z.string()).optional(),
});
export type PulsarSettings = z.infer<typeof settingsSchema>;

export function settingsOf({ settings }: Pick<Connection, "settings">): PulsarSettings {
  return settingsSchema.parse(settings ?? {});
}

/** The scheme that each address must have for another cluster's brokers to dial it. */
export function schemesOf({ tls }: Pick<Connection, "tls">): Record<"serviceUrl" | "brokerServiceUrl", string> {
  return tls.disabled
    ? { serviceUrl: "http://", brokerServiceUrl: "pulsar://" }
    : { serviceUrl: "https://", brokerServiceUrl: "pulsar+ssl://" };
}

export interface PulsarUrls {
  admin: string[];
  bookies: string[];
}

export function pulsarUrls(connection: Omit<Connection, "login">): PulsarUrls {
  const settings = settingsOf(connection);
  for (const field of ["serviceUrl", "brokerServiceUrl"] as const) {
    const [url, scheme] = [settings[field], schemesOf(connection)[field]];
    if (url !== undefined && (!url.startsWith(scheme) || /[@\s]/.test(url)))
      throw new Error(`spec.pulsar.${field} must begin with ${scheme}, to match spec.tls, and hold no login or space.`);
  }
  if (connection.endpoints.some((it) => /(^|[\s,])pulsar(\+ssl)?:/.test(it)))
    throw new Error(
      "spec.endpoints takes the admin API's URLs. A pulsar:// address goes in spec.pulsar.brokerServiceUrl.",
    );
  return {
    admin: baseUrls(connection, "https://pulsar.example.com:8443"),
    bookies: (settings.bookieEndpoints ?? [])
      .flatMap(splitList)
      .map((text) => baseUrl(text, "http:", "spec.pulsar.bookieEndpoints", "http://bookie-0.example.com:8000")),
  };
}

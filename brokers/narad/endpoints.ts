import { z } from "zod";
import { splitList } from "../../common/text.ts";
import type { Connection } from "../api/model/connection.ts";
import { baseUrl, baseUrls } from "../net/urls.ts";

const EXAMPLE = "https://narad.example.com:7942";

const settingsSchema = z.object({ metricsEndpoints: z.array(z.string()).optional() }).optional();

export interface NaradUrls {
  /** Base URLs without a trailing slash. */
  api: string[];
  /** One metrics URL for each node that the user has named, or else for each API endpoint. */
  metrics: string[];
}

export function naradUrls(connection: Omit<Connection, "login">): NaradUrls {
  const api = baseUrls(connection, EXAMPLE);
  const named = settingsSchema.parse(connection.settings)?.metricsEndpoints?.flatMap(splitList);
  const nodes = named?.map((text) => baseUrl(text, "http:", "spec.narad.metricsEndpoints", EXAMPLE)) ?? api;
  return { api, metrics: [...new Set(nodes.map((url) => (url.endsWith("/metrics") ? url : `${url}/metrics`)))] };
}

import { z } from "zod";
import { jwtSubject } from "../../../common/jwt.ts";
import { BrokerError } from "../../api/errors.ts";
import type { Peer } from "../../api/native.ts";
import type { PulsarClient } from "../client.ts";
import { schemesOf, settingsOf } from "../endpoints.ts";
import { segment } from "../names.ts";

const TOKEN_PLUGIN = "org.apache.pulsar.client.impl.auth.AuthenticationToken";

const text = z.string().nullish();
/** Loose, since an entry is written back whole and may hold a proxy or a listener that is its owner's business. */
const entrySchema = z.looseObject({
  serviceUrl: text,
  serviceUrlTls: text,
  brokerServiceUrl: text,
  brokerServiceUrlTls: text,
  authenticationParameters: text,
});
/** What one cluster knows of another, or of itself. */
export type ClusterEntry = z.infer<typeof entrySchema>;

export function entryPath(cluster: string): string {
  return `clusters/${segment(cluster)}`;
}

export function readEntry(client: PulsarClient, cluster: string): Promise<ClusterEntry | undefined> {
  return client.find(entryPath(cluster), entrySchema);
}

export function urlsIn(entry: ClusterEntry | undefined): string[] {
  return [entry?.serviceUrl, entry?.serviceUrlTls, entry?.brokerServiceUrl, entry?.brokerServiceUrlTls].flatMap(
    (url) => url || [],
  );
}

/** The fields of a peer's entry that are Understudy's. */
export function entryFor({ self, connection }: Peer): ClusterEntry {
  const settings = settingsOf(connection);
  const [serviceUrl, brokerServiceUrl] = (["serviceUrl", "brokerServiceUrl"] as const).map((field) => {
    const scheme = schemesOf(connection)[field];
    const url = settings[field] ?? self.urls.find((it) => it.startsWith(scheme));
    if (url) return url;
    const message = `The cluster entry that ${self.name} has for itself holds no ${scheme} address. Set its Cluster's spec.pulsar.${field}.`;
    throw new BrokerError("refused", message);
  });
  return {
    ...(connection.tls.disabled
      ? { serviceUrl, brokerServiceUrl }
      : { serviceUrlTls: serviceUrl, brokerServiceUrlTls: brokerServiceUrl }),
    brokerClientTlsEnabled: !connection.tls.disabled,
    ...(settings.trustCertsFile && { brokerClientTrustCertsFilePath: settings.trustCertsFile }),
    authenticationPlugin: TOKEN_PLUGIN,
    authenticationParameters: settings.tokenFile
      ? `file://${settings.tokenFile}`
      : `token:${connection.login.password}`,
  };
}

/** The role that it logs in as. Where that cannot be read, as from a file, whatever stands for it. */
export function roleIn({ authenticationParameters }: ClusterEntry): string {
  const given = authenticationParameters ?? "";
  return jwtSubject(given) ?? given;
}

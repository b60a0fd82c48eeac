import { z } from "zod";
import { jwtSubject } from "../../../common/jwt.ts";
import { BrokerError } from "../../api/model/errors.ts";
import type { Peer } from "../../api/native.ts";
import type { PulsarClient } from "../client.ts";
import { schemesOf, settingsOf } from "../endpoints.ts";
import { segment } from "../names.ts";

const TOKEN_PLUGIN = "org.apache.pulsar.client.impl.auth.AuthenticationToken";

const text = z.string().nullish();
/** Unknown fields are kept, since an entry is written back whole and may name a proxy or listener that a person set. */
const entrySchema = z.looseObject({
  serviceUrl: text,
  serviceUrlTls: text,
  brokerServiceUrl: text,
  brokerServiceUrlTls: text,
  authenticationParameters: text,
});
/** Pulsar's record of how to reach a cluster. Each cluster has one for each peer, and one for itself. */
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

/** The fields of a peer's cluster entry that Understudy manages. */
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

/**
 * The role that the entry logs in as. If the token cannot be read, as when it is a file, the parameters stand for it.
 */
export function roleIn({ authenticationParameters }: ClusterEntry): string {
  const given = authenticationParameters ?? "";
  return jwtSubject(given) ?? given;
}

export interface Facts {
  name: string;
  key: Buffer;
  adminRole: string;
  /** The broker's own, for the calls that it makes to itself. */
  brokerToken: string;
  webPort: number;
  brokerPort: number;
  /** The proxy that ends TLS in front of `brokerPort`. */
  brokerTlsPort: number;
}

export const BROKER_ROLE = "broker";

/** One file serves the broker and its bookie. */
export function standaloneConfig(facts: Facts, more: Record<string, string | number | boolean> = {}): string {
  const settings = {
    clusterName: facts.name,
    bindAddress: "127.0.0.1",
    advertisedAddress: "127.0.0.1",
    webServicePort: facts.webPort,
    brokerServicePort: facts.brokerPort,
    advertisedListeners: `main:pulsar://127.0.0.1:${facts.brokerPort},main:pulsar+ssl://localhost:${facts.brokerTlsPort}`,
    internalListenerName: "main",
    createTopicToRemoteClusterForReplication: false,
    webSocketServiceEnabled: true,

    authenticationEnabled: true,
    authenticationProviders: "org.apache.pulsar.broker.authentication.AuthenticationProviderToken",
    tokenSecretKey: `data:;base64,${facts.key.toString("base64")}`,
    authorizationEnabled: true,
    superUserRoles: `${facts.adminRole},${BROKER_ROLE}`,
    brokerClientAuthenticationPlugin: "org.apache.pulsar.client.impl.auth.AuthenticationToken",
    brokerClientAuthenticationParameters: `token:${facts.brokerToken}`,
    tlsHostnameVerificationEnabled: true,

    managedLedgerDefaultEnsembleSize: 1,
    managedLedgerDefaultWriteQuorum: 1,
    managedLedgerDefaultAckQuorum: 1,
    managedLedgerCacheSizeMB: 32,
    defaultNumberOfNamespaceBundles: 1,
    loadBalancerEnabled: false,
    brokerShutdownTimeoutMs: 0,

    // The bookie's.
    allowLoopback: true,
    listeningInterface: "lo",
    allowEphemeralPorts: true,
    journalSyncData: false,
    journalPreAllocSizeMB: 1,
    diskUsageThreshold: 0.999,
    diskUsageWarnThreshold: 0.998,
    ...more,
  };
  return Object.entries(settings)
    .map(([name, value]) => `${name}=${value}\n`)
    .join("");
}

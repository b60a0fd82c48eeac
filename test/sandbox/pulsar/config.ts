export type Settings = Record<string, string | number | boolean>;

export interface Identity {
  name: string;
  key: Buffer;
  adminRole: string;
  /** The broker's own, for the calls that it makes to itself. */
  brokerToken: string;
}

export interface Facts extends Identity {
  webPort: number;
  brokerPort: number;
  /** The proxy that ends TLS in front of `brokerPort`. */
  brokerTlsPort: number;
}

export const BROKER_ROLE = "broker";

export const BOOKIE: Settings = {
  allowLoopback: true,
  listeningInterface: "lo",
  allowEphemeralPorts: true,
  journalSyncData: false,
  journalPreAllocSizeMB: 1,
  diskUsageThreshold: 0.999,
  diskUsageWarnThreshold: 0.998,
};

/** Makes a server take tokens that `key` has signed, and log in to brokers with `ownToken`. */
export function tokenSettings(key: Buffer, ownToken: string): Settings {
  return {
    authenticationEnabled: true,
    authenticationProviders: "org.apache.pulsar.broker.authentication.AuthenticationProviderToken",
    tokenSecretKey: `data:;base64,${key.toString("base64")}`,
    brokerClientAuthenticationPlugin: "org.apache.pulsar.client.impl.auth.AuthenticationToken",
    brokerClientAuthenticationParameters: `token:${ownToken}`,
  };
}

/** What every broker has, alone or in a cluster. */
export function brokerSettings({ name, key, adminRole, brokerToken }: Identity): Settings {
  return {
    clusterName: name,
    createTopicToRemoteClusterForReplication: false,
    webSocketServiceEnabled: true,
    ...tokenSettings(key, brokerToken),
    authorizationEnabled: true,
    superUserRoles: `${adminRole},${BROKER_ROLE}`,
    tlsHostnameVerificationEnabled: true,
    managedLedgerCacheSizeMB: 32,
    defaultNumberOfNamespaceBundles: 1,
    loadBalancerEnabled: false,
    brokerShutdownTimeoutMs: 0,
  };
}

/** One file serves the broker and its bookie. */
export function standaloneConfig(facts: Facts, more: Settings = {}): string {
  return configText({
    ...brokerSettings(facts),
    bindAddress: "127.0.0.1",
    advertisedAddress: "127.0.0.1",
    webServicePort: facts.webPort,
    brokerServicePort: facts.brokerPort,
    advertisedListeners: `main:pulsar://127.0.0.1:${facts.brokerPort},main:pulsar+ssl://localhost:${facts.brokerTlsPort}`,
    internalListenerName: "main",
    managedLedgerDefaultEnsembleSize: 1,
    managedLedgerDefaultWriteQuorum: 1,
    managedLedgerDefaultAckQuorum: 1,
    ...BOOKIE,
    ...more,
  });
}

export function configText(settings: Settings): string {
  return Object.entries(settings)
    .map(([name, value]) => `${name}=${value}\n`)
    .join("");
}

import type { DriverDescription } from "../api/driver.ts";
import { addressOf } from "../net/urls.ts";
import { pulsarUrls, settingsOf } from "./endpoints.ts";
import { canGrant, fullName } from "./names.ts";
import { standbyRetentionMs, standbySettings } from "./standby-settings.ts";

export const pulsarDescription: DriverDescription = {
  traits: {
    keepsConsumedRecords: true,
    keepsOrder: true,
    keepsTimestamps: true,
    hasConsumerGroups: true,
    hasDispatchBacklog: false,
    usesReplicatorPods: false,
    hasNativeReplication: true,
    servesApplications: true,
    isRestorable: false,
    hasTrustedJournal: true,
    hasAccessControl: true,
    marksOrigin: true,
    logins: ["token"],
    fullName,
    canGrant,
    defaultLanes: 1,
    defaultStart: "earliest",
    defaultStranded: "deliver",
    // Pulsar's retention applies to consumed records. A record that is not yet copied is kept regardless.
    minimumRetentionMs: 0,
    advisedRetentionMs: 0,
    // Each topic is read by calls of its own, at every observation.
    mostTopics: 100,
    internalTopics: [],
    writerGrants: [],
    standbySettings,
    standbyRetentionMs,
  },

  addresses(connection) {
    const { admin, bookies } = pulsarUrls(connection);
    const serviceUrl = settingsOf(connection).brokerServiceUrl;
    return {
      endpoints: admin.map((text) => ({ text, ...addressOf(text) })),
      others: bookies.map(addressOf),
      // The file is what the Java client's ControlledClusterFailover asks its URL provider for.
      ...(serviceUrl && { aliasData: { serviceUrl, "failover.json": JSON.stringify({ serviceUrl }) } }),
    };
  },
};

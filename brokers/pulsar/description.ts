import type { DriverDescription } from "../api/driver.ts";
import { addressOf } from "../net/urls.ts";
import { pulsarUrls } from "./endpoints.ts";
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
    internalTopics: [],
    writerGrants: [],
    standbySettings,
    standbyRetentionMs,
  },

  addresses(connection) {
    const { admin, bookies } = pulsarUrls(connection);
    return { endpoints: admin.map((text) => ({ text, ...addressOf(text) })), others: bookies.map(addressOf) };
  },
};

import type { DriverDescription } from "../api/driver.ts";
import { addressOf } from "../net/urls.ts";
import { dialledUrls, locationOf } from "./location.ts";

export const s3Description: DriverDescription = {
  traits: {
    keepsConsumedRecords: true,
    keepsOrder: true,
    keepsTimestamps: true,
    hasConsumerGroups: false,
    hasDispatchBacklog: false,
    usesReplicatorPods: true,
    hasNativeReplication: false,
    servesApplications: false,
    isRestorable: true,
    hasTrustedJournal: false,
    hasAccessControl: false,
    marksOrigin: false,
    logins: ["accessKey", "password"],
    defaultLanes: 1,
    defaultStart: "earliest",
    defaultStranded: "divert",
    minimumRetentionMs: 0,
    advisedRetentionMs: 0,
    internalTopics: [],
    writerGrants: [],
    standbySettings: (source) => source,
  },

  addresses(connection) {
    const endpoints = dialledUrls(locationOf(connection)).map((text) => ({ text, ...addressOf(text) }));
    return { endpoints, others: [] };
  },
};

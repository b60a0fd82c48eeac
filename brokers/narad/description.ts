import { HOUR_MS } from "../../common/duration.ts";
import type { DriverDescription } from "../api/driver.ts";
import { addressOf } from "../net/urls.ts";
import { naradUrls } from "./endpoints.ts";

export const naradDescription: DriverDescription = {
  traits: {
    keepsConsumedRecords: false,
    keepsOrder: false,
    keepsTimestamps: false,
    hasConsumerGroups: false,
    hasDispatchBacklog: true,
    usesReplicatorPods: true,
    hasNativeReplication: false,
    servesApplications: true,
    isRestorable: false,
    hasTrustedJournal: true,
    hasAccessControl: true,
    format: "queueRecords",
    marksOrigin: false,
    logins: ["password"],
    defaultLanes: 8,
    defaultStart: "unconsumed",
    defaultStranded: "deliver",
    minimumRetentionMs: 24 * HOUR_MS,
    advisedRetentionMs: 72 * HOUR_MS,
    internalTopics: [],
    writerGrants: [],
    standbySettings: (source) => source,
  },

  addresses(connection) {
    const { api, metrics } = naradUrls(connection);
    return { endpoints: api.map((text) => ({ text, ...addressOf(text) })), others: metrics.map(addressOf) };
  },
};

import { HOUR_MS } from "../../common/duration.ts";
import type { DriverDescription } from "../api/driver.ts";
import { KAFKA_CONTROLLERS } from "./controllers.ts";
import { firstCopyFrom } from "./positions/offset-map.ts";
import { bootstrapAddresses } from "./protocol/endpoints.ts";
import { readingIn } from "./protocol/grant-details.ts";
import { MAX_LANES } from "./protocol/limits.ts";
import { settingHarms } from "./protocol/setting-harms.ts";
import { standbySettings } from "./protocol/topic-settings.ts";

/** What is known of Kafka without connecting to it. Decisions import this, so it must import nothing that does I/O. */
export const kafkaDescription: DriverDescription = {
  traits: {
    keepsConsumedRecords: true,
    keepsOrder: true,
    keepsTimestamps: true,
    hasConsumerGroups: true,
    hasDispatchBacklog: false,
    usesReplicatorPods: true,
    hasNativeReplication: false,
    hasLogReader: true,
    servesApplications: true,
    isRestorable: false,
    hasTrustedJournal: true,
    hasAccessControl: true,
    format: "kafkaBatches",
    marksOrigin: true,
    firstCopyFrom,
    logins: ["password", "certificate", "oauth", "iam"],
    hasPrincipals: true,
    defaultLanes: MAX_LANES,
    defaultStart: "earliest",
    defaultStranded: "inOrder",
    divertedSettings: { "cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1" },
    minimumRetentionMs: 0,
    advisedRetentionMs: 72 * HOUR_MS,
    internalTopics: ["__consumer_offsets", "__transaction_state", "__share_group_state"],
    controllers: KAFKA_CONTROLLERS,
    // Before Kafka 2.8, a producer that numbers its batches needs this ACL.
    writerGrants: [{ right: "other", kind: "cluster", resource: "kafka-cluster", detail: "ALLOW IDEMPOTENT_WRITE *" }],
    readingIn,
    uncappedSettings: { "retention.bytes": "-1" },
    uncompactedSettings: { "cleanup.policy": "delete" },
    standbySettings,
    settingHarms,
  },

  addresses: ({ endpoints }) => ({ endpoints: bootstrapAddresses(endpoints), others: [] }),
};

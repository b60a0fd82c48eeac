// The calls whose encoders and parsers come from the Kafka library, each with the versions that this driver speaks.
import * as kafka from "@platformatic/kafka";
import { classic, flexible, versions } from "./api.ts";
import { DESCRIBE_CONFIGS_V2 } from "./describe-configs.ts";
import { METADATA_V12 } from "./metadata.ts";
import { oftenRepeated } from "./repeated-replies.ts";

/** Several thousand partitions. A fleet's smaller layouts are so many that each would be forgotten before it came again. */
const LARGE_LAYOUT_BYTES = 192 * 1024;

export const API_VERSIONS = classic(kafka.apiVersionsV1);
export const SASL_HANDSHAKE = classic(kafka.saslHandshakeV1);
/** Version 1 brings the session's lifetime, and with it re-authentication. */
export const SASL_AUTHENTICATE = versions(
  flexible(kafka.saslAuthenticateV2),
  classic(kafka.saslAuthenticateV1),
  classic(kafka.saslAuthenticateV0),
);

/** Versions before 4 are left out, because asking them about a topic could create it. Version 10 brings topic ids. */
export const METADATA = versions(
  oftenRepeated(METADATA_V12, LARGE_LAYOUT_BYTES),
  oftenRepeated(flexible(kafka.metadataV10), LARGE_LAYOUT_BYTES),
  classic(kafka.metadataV7),
  classic(kafka.metadataV4),
);
export const FIND_COORDINATOR = versions(
  classic(kafka.findCoordinatorV2),
  classic(kafka.findCoordinatorV1),
  classic(kafka.findCoordinatorV0),
);
/** Version 4 of the same call takes many groups. */
export const FIND_COORDINATORS = versions(flexible(kafka.findCoordinatorV4));
export const END_OF_EPOCH = versions(classic(kafka.offsetForLeaderEpochV3), classic(kafka.offsetForLeaderEpochV2));

export const LIST_GROUPS = versions(
  classic(kafka.listGroupsV2),
  classic(kafka.listGroupsV1),
  classic(kafka.listGroupsV0),
);
/** Version 4 of the same call brings each group's state. */
export const LIST_GROUP_STATES = versions(flexible(kafka.listGroupsV4));
export const DESCRIBE_GROUPS = versions(
  classic(kafka.describeGroupsV4),
  classic(kafka.describeGroupsV1),
  classic(kafka.describeGroupsV0),
);
export const DESCRIBE_NEW_GROUPS = versions(flexible(kafka.consumerGroupDescribeV0));
export const FETCH_GROUPS_OFFSETS = versions(oftenRepeated(flexible(kafka.offsetFetchV8)));
export const FETCH_ONE_GROUPS_OFFSETS = versions(
  flexible(kafka.offsetFetchV7),
  classic(kafka.offsetFetchV5),
  classic(kafka.offsetFetchV3),
);
export const COMMIT_OFFSETS = versions(
  classic(kafka.offsetCommitV7),
  classic(kafka.offsetCommitV5),
  classic(kafka.offsetCommitV3),
);

/** Version 4 lets the broker choose the replication factor. */
export const CREATE_TOPICS = versions(classic(kafka.createTopicsV4), classic(kafka.createTopicsV2));
export const DELETE_TOPICS = versions(
  flexible(kafka.deleteTopicsV6),
  classic(kafka.deleteTopicsV3),
  classic(kafka.deleteTopicsV1),
);
export const CREATE_PARTITIONS = versions(classic(kafka.createPartitionsV1), classic(kafka.createPartitionsV0));
export const LIST_REASSIGNMENTS = versions(flexible(kafka.listPartitionReassignmentsV0));
export const REASSIGN = versions(flexible(kafka.alterPartitionReassignmentsV0));
export const DELETE_RECORDS = versions(classic(kafka.deleteRecordsV1), classic(kafka.deleteRecordsV0));
export const DESCRIBE_LOG_DIRS = versions(flexible(kafka.describeLogDirsV2));
/** Version 4 of the same call brings each volume's free space. */
export const DESCRIBE_DISKS = versions(flexible(kafka.describeLogDirsV4));
export const DESCRIBE_CONFIGS = versions(DESCRIBE_CONFIGS_V2, classic(kafka.describeConfigsV1));
export const ALTER_CONFIGS = versions(classic(kafka.incrementalAlterConfigsV0));
/** The older call, which replaces all of a topic's own settings. */
export const REPLACE_CONFIGS = versions(classic(kafka.alterConfigsV1), classic(kafka.alterConfigsV0));

export const INIT_PRODUCER_ID = versions(classic(kafka.initProducerIdV1));
export const ADD_OFFSETS_TO_TRANSACTION = versions(classic(kafka.addOffsetsToTxnV1));
export const COMMIT_OFFSETS_IN_TRANSACTION = versions(classic(kafka.txnOffsetCommitV2));
export const END_TRANSACTION = versions(classic(kafka.endTxnV1));
export const DESCRIBE_PRODUCERS = versions(flexible(kafka.describeProducersV0));
export const LIST_TRANSACTIONS = versions(flexible(kafka.listTransactionsV0));
export const DESCRIBE_TRANSACTIONS = versions(flexible(kafka.describeTransactionsV0));

export const DESCRIBE_ACLS = versions(oftenRepeated(classic(kafka.describeAclsV1)));
export const CREATE_ACLS = versions(classic(kafka.createAclsV1));
export const DELETE_ACLS = versions(classic(kafka.deleteAclsV1));
export const DESCRIBE_USERS = versions(flexible(kafka.describeUserScramCredentialsV0));
export const ALTER_USERS = versions(flexible(kafka.alterUserScramCredentialsV0));

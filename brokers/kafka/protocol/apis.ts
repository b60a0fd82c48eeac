import * as kafka from "@platformatic/kafka";

// The library needs this, and Node 20 lacks it.
if (!("withResolvers" in Promise)) {
  const withResolvers = (): object => {
    const settlers = {};
    const promise = new Promise((resolve, reject) => Object.assign(settlers, { resolve, reject }));
    return { promise, ...settlers };
  };
  Object.assign(Promise, { withResolvers });
}

export interface Api<Args extends unknown[], Reply> {
  key: number;
  version: number;
  async(connection: kafka.Connection, ...args: Args): Promise<Reply>;
}

/** The versions of one call that this driver speaks, in order of preference. */
export type Versions<Args extends unknown[], Reply> = readonly [Api<Args, Reply>, ...Api<Args, Reply>[]];

function versions<Args extends unknown[], Reply>(
  first: { api: Api<Args, Reply> },
  ...others: { api: NoInfer<Api<Args, Reply>> }[]
): Versions<Args, Reply> {
  return [first.api, ...others.map(({ api }) => api)];
}

/** Before version 4, asking for a topic could create it. Version 10 brings topic ids. */
export const METADATA = versions(kafka.metadataV12, kafka.metadataV10, kafka.metadataV7, kafka.metadataV4);
export const FIND_COORDINATOR = versions(kafka.findCoordinatorV2, kafka.findCoordinatorV1, kafka.findCoordinatorV0);
export const LIST_OFFSETS = versions(kafka.listOffsetsV5, kafka.listOffsetsV2, kafka.listOffsetsV1);
export const END_OF_EPOCH = versions(kafka.offsetForLeaderEpochV3, kafka.offsetForLeaderEpochV2);

export const LIST_GROUPS = versions(kafka.listGroupsV2, kafka.listGroupsV1, kafka.listGroupsV0);
export const DESCRIBE_GROUPS = versions(kafka.describeGroupsV4, kafka.describeGroupsV1, kafka.describeGroupsV0);
export const DESCRIBE_NEW_GROUPS = versions(kafka.consumerGroupDescribeV0);
export const FETCH_GROUPS_OFFSETS = versions(kafka.offsetFetchV8);
export const FETCH_ONE_GROUPS_OFFSETS = versions(kafka.offsetFetchV7, kafka.offsetFetchV5, kafka.offsetFetchV3);
export const COMMIT_OFFSETS = versions(kafka.offsetCommitV7, kafka.offsetCommitV5, kafka.offsetCommitV3);

/** Version 4 lets the broker choose the replication factor. */
export const CREATE_TOPICS = versions(kafka.createTopicsV4, kafka.createTopicsV2);
export const DELETE_TOPICS = versions(kafka.deleteTopicsV6, kafka.deleteTopicsV3, kafka.deleteTopicsV1);
export const CREATE_PARTITIONS = versions(kafka.createPartitionsV1, kafka.createPartitionsV0);
export const LIST_REASSIGNMENTS = versions(kafka.listPartitionReassignmentsV0);
export const REASSIGN = versions(kafka.alterPartitionReassignmentsV0);
export const DELETE_RECORDS = versions(kafka.deleteRecordsV1, kafka.deleteRecordsV0);
export const DESCRIBE_LOG_DIRS = versions(kafka.describeLogDirsV2);
export const DESCRIBE_CONFIGS = versions(kafka.describeConfigsV2, kafka.describeConfigsV1);
export const ALTER_CONFIGS = versions(kafka.incrementalAlterConfigsV0);

export const DESCRIBE_PRODUCERS = versions(kafka.describeProducersV0);
export const LIST_TRANSACTIONS = versions(kafka.listTransactionsV0);
export const DESCRIBE_TRANSACTIONS = versions(kafka.describeTransactionsV0);

export const DESCRIBE_ACLS = versions(kafka.describeAclsV1);
export const CREATE_ACLS = versions(kafka.createAclsV1);
export const DELETE_ACLS = versions(kafka.deleteAclsV1);
export const DESCRIBE_USERS = versions(kafka.describeUserScramCredentialsV0);
export const ALTER_USERS = versions(kafka.alterUserScramCredentialsV0);

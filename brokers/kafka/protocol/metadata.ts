// Metadata's reply, parsed without the library, which makes an Error of every topic that does not exist. The operator
// asks about one such topic, for diverted records, beside each topic that it copies.
import { metadataV12, Reader } from "@platformatic/kafka";
import { type Api, flexible } from "./api.ts";

type Reply = metadataV12.MetadataResponse;

function readIds(reader: Reader): number[] {
  return reader.readArray(() => reader.readInt32(), true, false);
}

function readPartition(reader: Reader): metadataV12.MetadataResponsePartition {
  return {
    errorCode: reader.readInt16(),
    partitionIndex: reader.readInt32(),
    leaderId: reader.readInt32(),
    leaderEpoch: reader.readInt32(),
    replicaNodes: readIds(reader),
    isrNodes: readIds(reader),
    offlineReplicas: readIds(reader),
  };
}

function readTopic(reader: Reader): metadataV12.MetadataResponseTopic {
  return {
    errorCode: reader.readInt16(),
    name: reader.readNullableString(),
    topicId: reader.readUUID(),
    isInternal: reader.readBoolean(),
    partitions: readTaggedList(reader, readPartition),
    topicAuthorizedOperations: reader.readInt32(),
  };
}

function readBroker(reader: Reader): metadataV12.MetadataResponseBroker {
  return {
    nodeId: reader.readInt32(),
    host: reader.readString(),
    port: reader.readInt32(),
    rack: reader.readNullableString(),
  };
}

function readTaggedList<T>(reader: Reader, read: (reader: Reader) => T): T[] {
  const readTagged = (): T => {
    const item = read(reader);
    reader.readTaggedFields();
    return item;
  };
  return reader.readArray(readTagged, true, false);
}

function parse(body: Buffer): Reply {
  const reader = Reader.from(body);
  return {
    throttleTimeMs: reader.readInt32(),
    brokers: readTaggedList(reader, readBroker),
    clusterId: reader.readNullableString(),
    controllerId: reader.readInt32(),
    topics: readTaggedList(reader, readTopic),
  };
}

export const METADATA_V12: Api<metadataV12.MetadataRequest, Reply> = { ...flexible(metadataV12), parse };

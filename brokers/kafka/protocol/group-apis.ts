// The calls about Streams groups (KIP-1071) and share groups (KIP-932), which the Kafka library lacks.
import * as kafka from "@platformatic/kafka";
import type { Versions } from "./api.ts";

export interface DescribedGroup {
  groupId: string;
  errorCode: number;
  members: number;
  /** The topics that the group consumes. */
  topics: string[];
  /** A Streams topology's changelog and repartition topics. */
  stateTopics: string[];
}

type GroupsCall<Reply> = Versions<[groups: string[]], Reply[]>;

const BYTES = { int16: 2, int32: 4, int64: 8, uuid: 16 };

const strings = (reader: kafka.Reader): string[] => reader.readArray(() => reader.readString(), true, false);
const partitions = (reader: kafka.Reader): number[] => reader.readArray(() => reader.readInt32(), true, false);
const skipPairs = (reader: kafka.Reader): unknown => reader.readArray(() => [reader.readString(), reader.readString()]);

/** Reads a structure that may be null, with its tagged fields, which the library's helper leaves unread. */
function nullable<T>(reader: kafka.Reader, read: () => T): T | null {
  return reader.readNullableStruct(() => {
    const value = read();
    reader.readTaggedFields();
    return value;
  });
}

function writeDescribe(groups: string[]): kafka.Writer {
  const withAuthorizedOperations = false;
  return kafka.Writer.create()
    .appendArray(groups, (writer, group) => writer.appendString(group), true, false)
    .appendBoolean(withAuthorizedOperations)
    .appendTaggedFields();
}

/** The fields with which a Streams group and a share group both begin. */
function readGroupHead(reader: kafka.Reader): Pick<DescribedGroup, "groupId" | "errorCode"> {
  const errorCode = reader.readInt16();
  const [_errorMessage, groupId, _state] = [reader.readNullableString(), reader.readString(), reader.readString()];
  // The group's epoch and the assignment's.
  reader.skip(2 * BYTES.int32);
  return { groupId, errorCode };
}

function readInternalTopics(reader: kafka.Reader): string[] {
  return reader.readArray(() => {
    const name = reader.readString();
    // The partition count and the replication factor, then the settings.
    reader.skip(BYTES.int32 + BYTES.int16);
    skipPairs(reader);
    return name;
  });
}

function readSubtopology(reader: kafka.Reader): Pick<DescribedGroup, "topics" | "stateTopics"> {
  const [_id, sources, _repartitionSinks] = [reader.readString(), strings(reader), strings(reader)];
  const [changelogs, repartitions] = [readInternalTopics(reader), readInternalTopics(reader)];
  return { topics: [...sources, ...repartitions], stateTopics: [...changelogs, ...repartitions] };
}

function skipStreamsMember(reader: kafka.Reader): void {
  const [_id, _epoch] = [reader.readString(), reader.readInt32()];
  const [_instance, _rack] = [reader.readNullableString(), reader.readNullableString()];
  const [_client, _host] = [reader.readString(), reader.readString()];
  const [_topologyEpoch, _process] = [reader.readInt32(), reader.readString()];
  const _endpoint = nullable(reader, () => [reader.readString(), reader.readUnsignedInt16()]);
  const _clientTags = skipPairs(reader);
  for (const _offsets of ["current", "end"])
    reader.readArray(() => [reader.readString(), reader.readInt32(), reader.readInt64()]);
  for (const _assignment of ["current", "target"]) {
    for (const _tasks of ["active", "standby", "warmup"])
      reader.readArray(() => [reader.readString(), partitions(reader)]);
    reader.readTaggedFields();
  }
  const _isClassic = reader.readBoolean();
}

function readStreamsGroup(reader: kafka.Reader): DescribedGroup {
  const head = readGroupHead(reader);
  const topology = nullable(reader, () => {
    const _epoch = reader.readInt32();
    return reader.readArray(readSubtopology);
  });
  const members = reader.readArray(skipStreamsMember).length;
  const _authorizedOperations = reader.readInt32();
  return {
    ...head,
    members,
    topics: topology?.flatMap(({ topics }) => topics) ?? [],
    stateTopics: topology?.flatMap(({ stateTopics }) => stateTopics) ?? [],
  };
}

function readShareSubscription(reader: kafka.Reader): string[] {
  const [_id, _rack, _epoch] = [reader.readString(), reader.readNullableString(), reader.readInt32()];
  const [_client, _host] = [reader.readString(), reader.readString()];
  const subscribed = strings(reader);
  const _assignment = reader.readArray(() => [reader.readUUID(), reader.readString(), partitions(reader)]);
  reader.readTaggedFields();
  return subscribed;
}

function readShareGroup(reader: kafka.Reader): DescribedGroup {
  const head = readGroupHead(reader);
  const _assignor = reader.readString();
  const subscriptions = reader.readArray(readShareSubscription);
  const _authorizedOperations = reader.readInt32();
  return { ...head, members: subscriptions.length, topics: subscriptions.flat(), stateTopics: [] };
}

function writeShareOffsets(groups: string[]): kafka.Writer {
  // A compact array of length zero is null, which asks for every topic.
  return kafka.Writer.create()
    .appendArray(groups, (writer, group) => writer.appendString(group).appendUnsignedVarInt(0))
    .appendTaggedFields();
}

type ShareTopics = Pick<DescribedGroup, "groupId" | "errorCode" | "topics">;

function readShareTopics(reader: kafka.Reader): ShareTopics {
  const groupId = reader.readString();
  const topics = reader.readArray(() => {
    const name = reader.readString();
    reader.skip(BYTES.uuid);
    // Each partition's index, start offset, leader epoch, error code and error message.
    reader.readArray(() => reader.skip(2 * BYTES.int32 + BYTES.int64 + BYTES.int16).readNullableString());
    return name;
  });
  const [errorCode, _errorMessage] = [reader.readInt16(), reader.readNullableString()];
  return { groupId, errorCode, topics };
}

/** A call that takes group names, and whose reply is a throttle time followed by a list of groups. */
function groupsCall<Reply>(
  [key, version]: [number, number],
  write: (groups: string[]) => kafka.Writer,
  readGroup: (reader: kafka.Reader) => Reply,
): GroupsCall<Reply> {
  const parse = (body: Buffer): Reply[] => {
    const reader = kafka.Reader.from(body);
    const groups = reader.skip(BYTES.int32).readArray(readGroup);
    reader.readTaggedFields();
    return groups;
  };
  return [{ key, version, flexible: true, encode: write, parse }];
}

export const DESCRIBE_STREAMS_GROUPS = groupsCall([89, 0], writeDescribe, readStreamsGroup);
export const DESCRIBE_SHARE_GROUPS = groupsCall([77, 1], writeDescribe, readShareGroup);
export const DESCRIBE_SHARE_OFFSETS = groupsCall([90, 0], writeShareOffsets, readShareTopics);

import { randomUUID } from "node:crypto";
import { type Reader, Writer } from "@platformatic/kafka";
import type { Connection } from "../../brokers/api/model/connection.ts";
import { findCoordinator } from "../../brokers/kafka/admin/groups/coordinators.ts";
import { KafkaClient } from "../../brokers/kafka/client/client.ts";
import { flexible } from "../../brokers/kafka/protocol/api.ts";
import { check } from "../../brokers/kafka/protocol/errors.ts";

/** Members of the newer group protocols, which kafkajs lacks. One heartbeat makes a member until its session runs out. */

const [JOIN, LEAVE] = [0, -1];
const NULL_STRUCT = -1;

export interface Topology {
  sources: string[];
  changelogs: string[];
}

const names = (writer: Writer, all: string[]) => writer.appendArray(all, (w, it) => w.appendString(it), true, false);
const none = (writer: Writer) => writer.appendArray([], () => {});

function parseHeartbeat(_id: number, _key: number, _version: number, reader: Reader) {
  return { errorCode: reader.skip(4).readInt16(), errorMessage: reader.readNullableString() };
}

function heartbeat(key: number, version: number, writer: () => Writer) {
  return flexible({ api: { key, version }, createRequest: writer, parseResponse: parseHeartbeat });
}

function streamsHeartbeat(group: string, member: string, epoch: number, { sources, changelogs }: Topology) {
  return heartbeat(88, 0, () => {
    const writer = Writer.create().appendString(group).appendString(member).appendInt32(epoch).appendInt32(0);
    writer.appendString(null).appendString(null).appendInt32(60_000);
    if (epoch === LEAVE) writer.appendInt8(NULL_STRUCT);
    else {
      writer.appendInt8(1).appendInt32(0);
      writer.appendArray(["0"], (w, id) => {
        none(names(w.appendString(id), sources));
        w.appendArray(changelogs, (it, name) => none(it.appendString(name).appendInt32(0).appendInt16(0)));
        none(none(none(w)));
      });
      writer.appendTaggedFields();
    }
    none(none(none(writer))).appendString("process");
    writer.appendInt8(1).appendString("localhost").appendUnsignedInt16(8080).appendTaggedFields();
    writer.appendArray(["zone"], (w, tag) => w.appendString(tag).appendString("1"));
    return writer.appendUnsignedVarInt(0).appendUnsignedVarInt(0).appendBoolean(false).appendTaggedFields();
  });
}

function shareHeartbeat(group: string, member: string, epoch: number, topics: string[]) {
  return heartbeat(76, 1, () => {
    const writer = Writer.create().appendString(group).appendString(member).appendInt32(epoch).appendString(null);
    return names(writer, topics).appendTaggedFields();
  });
}

function consumerHeartbeat(group: string, member: string, epoch: number, topics: string[]) {
  return heartbeat(68, 0, () => {
    const writer = Writer.create().appendString(group).appendString(member).appendInt32(epoch);
    writer.appendString(null).appendString(null).appendInt32(60_000);
    return none(names(writer, topics).appendString(null)).appendTaggedFields();
  });
}

async function join(
  connection: Connection,
  group: string,
  call: (member: string, epoch: number) => ReturnType<typeof heartbeat>,
) {
  const member = randomUUID();
  const beat = async (epoch: number) => {
    const client = new KafkaClient(connection);
    try {
      const reply = await client.session(await findCoordinator(client, group)).call([call(member, epoch)]);
      check([reply], `join or leave ${group}`);
    } finally {
      client.close();
    }
  };
  await beat(JOIN);
  return { leave: () => beat(LEAVE) };
}

export const joinStreamsGroup = (connection: Connection, group: string, topology: Topology) =>
  join(connection, group, (member, epoch) => streamsHeartbeat(group, member, epoch, topology));

export const joinShareGroup = (connection: Connection, group: string, topics: string[]) =>
  join(connection, group, (member, epoch) => shareHeartbeat(group, member, epoch, topics));

export const joinNewConsumerGroup = (connection: Connection, group: string, topics: string[]) =>
  join(connection, group, (member, epoch) => consumerHeartbeat(group, member, epoch, topics));

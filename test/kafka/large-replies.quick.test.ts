import { ConfigResourceTypes, describeConfigsV2, metadataV12, Writer } from "@platformatic/kafka";
import { expect, test } from "vitest";
import { classic, flexible } from "../../brokers/kafka/protocol/api.ts";
import { DESCRIBE_CONFIGS_V2 } from "../../brokers/kafka/protocol/describe-configs.ts";
import { METADATA_V12 } from "../../brokers/kafka/protocol/metadata.ts";

const UNKNOWN_TOPIC = 3;

test("DescribeConfigs is asked in the library's bytes", () => {
  const keys = ["retention.ms", "segment.ms"];
  const resources = [keys, keys, null, undefined, []].map((configurationKeys, index) => ({
    resourceType: ConfigResourceTypes.TOPIC,
    resourceName: `topic-${index}`,
    configurationKeys,
  }));
  const expected = describeConfigsV2.createRequest(resources, true).buffer;
  expect(DESCRIBE_CONFIGS_V2.encode(resources, true).buffer).toEqual(expected);
});

test("DescribeConfigs is read as the library reads it, and only equal settings are shared", () => {
  const valuesByTopic = [["1", null], [], ["1", null], ["1"], ["1", "2"]];
  const writer = Writer.create().appendInt32(0).appendInt32(valuesByTopic.length);
  for (const [index, values] of valuesByTopic.entries()) {
    writer.appendInt16(values.length > 0 ? 0 : UNKNOWN_TOPIC).appendString(null, false);
    writer.appendInt8(ConfigResourceTypes.TOPIC).appendString(`topic-${index}`, false).appendInt32(values.length);
    for (const value of values) {
      writer.appendString("key", false).appendString(value, false).appendBoolean(true).appendInt8(5);
      writer.appendBoolean(false).appendInt32(1).appendString("synonym", false).appendString("3", false).appendInt8(4);
    }
  }
  const [first, second] = [DESCRIBE_CONFIGS_V2.parse(writer.buffer), DESCRIBE_CONFIGS_V2.parse(writer.buffer)];
  expect([first, second]).toEqual(Array(2).fill(classic(describeConfigsV2).parse(writer.buffer)));
  expect(second.results[2]?.configs).toBe(first.results[0]?.configs);
});

test("Metadata is read as the library reads it", () => {
  const writer = Writer.create().appendInt32(7);
  writer.appendArray([1, 2], (_, id) =>
    writer.appendInt32(id).appendString("host").appendInt32(9092).appendString("z"),
  );
  writer.appendString("cluster").appendInt32(2);
  writer.appendArray([[0, 1], []], (_, indexes) => {
    writer.appendInt16(indexes.length > 0 ? 0 : UNKNOWN_TOPIC).appendString(`of-${indexes.length}`);
    writer.appendUUID("0123456789abcdef0123456789abcdef").appendBoolean(false);
    writer.appendArray(indexes, (_, index) => {
      writer.appendInt16(0).appendInt32(index).appendInt32(2).appendInt32(9);
      for (const ids of [[1, 2], [2], [1]]) writer.appendArray(ids, (_, id) => writer.appendInt32(id), true, false);
    });
    writer.appendInt32(248);
  });
  const body = writer.appendTaggedFields().buffer;
  expect(METADATA_V12.parse(body)).toEqual(flexible(metadataV12).parse(body));
  expect(METADATA_V12.parse(body).topics.map(({ errorCode }) => errorCode)).toEqual([0, UNKNOWN_TOPIC]);
});

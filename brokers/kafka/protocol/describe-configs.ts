// DescribeConfigs, for thousands of topics at a time. Nearly all of them have the same settings, and all are asked for
// the same keys, so each of those is handled once.
import { describeConfigsV2, Reader, Writer } from "@platformatic/kafka";
import { memoize } from "../../../common/memoize.ts";
import { type Api, classic } from "./api.ts";

type Reply = describeConfigsV2.DescribeConfigsResponse;
type Config = describeConfigsV2.DescribeConfigsResponseConfig;
type Result = describeConfigsV2.DescribeConfigsResponseResult;

const MOST_KEPT = 64;

/** The lists of settings that were parsed last, with their bytes. */
let kept: { bytes: Buffer; configs: Config[] }[] = [];

function encodeKeys(keys: string[] | null | undefined): Buffer {
  return Writer.create().appendArray(keys, (writer, key) => writer.appendString(key, false), false, false).buffer;
}

function encode(...[resources, includeSynonyms = false]: describeConfigsV2.DescribeConfigsRequest): Writer {
  const encodedKeys = memoize((keys: string[]) => encodeKeys(keys));
  const writer = Writer.create().appendInt32(resources.length);
  for (const { resourceType, resourceName, configurationKeys: keys } of resources)
    writer
      .appendInt8(resourceType)
      .appendString(resourceName, false)
      .append(keys ? encodedKeys(keys) : encodeKeys(keys));
  return writer.appendBoolean(includeSynonyms);
}

function readList<T>(reader: Reader, read: (reader: Reader) => T): T[] {
  return reader.readArray(read, false, false);
}

function readConfig(reader: Reader): Config {
  return {
    name: reader.readString(false),
    value: reader.readNullableString(false),
    readOnly: reader.readBoolean(),
    configSource: reader.readInt8() as Config["configSource"],
    isSensitive: reader.readBoolean(),
    synonyms: readList(reader, () => ({
      name: reader.readString(false),
      value: reader.readNullableString(false),
      source: reader.readInt8() as Config["configSource"],
    })),
    configType: 0,
    documentation: null,
  };
}

/** A list says where it ends, so bytes that begin with a known list are that list. */
function readConfigs(reader: Reader, body: Buffer): Config[] {
  const start = reader.position;
  const known = kept.find(({ bytes }) => bytes.equals(body.subarray(start, start + bytes.length)));
  if (known) {
    reader.skip(known.bytes.length);
    return known.configs;
  }
  const configs = readList(reader, readConfig);
  kept = [{ bytes: Buffer.from(body.subarray(start, reader.position)), configs }, ...kept.slice(0, MOST_KEPT - 1)];
  return configs;
}

function parse(body: Buffer): Reply {
  const reader = Reader.from(body);
  return {
    throttleTimeMs: reader.readInt32(),
    results: readList(reader, () => ({
      errorCode: reader.readInt16(),
      errorMessage: reader.readNullableString(false),
      resourceType: reader.readInt8() as Result["resourceType"],
      resourceName: reader.readString(false),
      configs: readConfigs(reader, body),
    })),
  };
}

/** Resources with the same settings share one `configs`, also from one reply to the next. Nobody may change it. */
export const DESCRIBE_CONFIGS_V2: Api<describeConfigsV2.DescribeConfigsRequest, Reply> = {
  ...classic(describeConfigsV2),
  encode,
  parse,
};

import { gunzipSync } from "node:zlib";
import { Zstd } from "@hpcc-js/wasm-zstd";
import { z } from "zod";
import { type Call, decode, type Handler, integerParameter, json, Refusal } from "./http.ts";
import type { Accepted } from "./ingress.ts";
import { rawElements, rawField } from "./raw-json.ts";
import { MAX_BODY_BYTES } from "./release.ts";

const batchMessage = z.strictObject({
  payload: z.unknown().optional(),
  payload_encoding: z.string().optional(),
  key: z.string().optional(),
  key_encoding: z.string().optional(),
  partition: z.int().nullish(),
});
const batch = z.strictObject({ messages: z.array(batchMessage).nullish() });

interface Offered {
  key: Buffer;
  payload: Buffer;
  partition: number | undefined;
}

function admit({ broker, caller, name }: Call, offered: Offered): Accepted {
  const { payload } = offered;
  if (payload.length === 0) throw new Refusal(400, "message required");
  if (payload.length > MAX_BODY_BYTES) throw new Refusal(413, "message too large");
  const topic = broker.topic(name);
  if (topic.feed?.delayMs) throw new Refusal(409, "cannot produce directly to a delay child");
  topic.checkSchema(payload);
  const key = offered.key.length > 0 || broker.features.v3 ? offered.key : broker.inventKey();
  const partition = offered.partition === undefined ? topic.partitionFor(key) : topic.partition(offered.partition);
  return { user: caller.username, topic, partition, key, payload };
}

export const produce: Handler = async (call) => {
  call.caller.require("produce", call.name);
  const partition = integerParameter(call, "partition");
  const key = Buffer.from(call.query.key ?? "", "latin1");
  call.broker.ingress.accept(admit(call, { key, partition, payload: await call.body() }));
  return { status: 202 };
};

export const produceBatch: Handler = async (call) => {
  const { broker } = call;
  call.caller.require("produce", call.name);
  const body = await batchBody(call);
  const messages = decode(body, batch).messages ?? [];
  const most = broker.features.batchMessages;
  if (messages.length === 0) throw new Refusal(400, "messages required");
  if (messages.length > most) throw new Refusal(400, `too many messages: ${messages.length} (max ${most})`);
  broker.topic(call.name);

  const texts = rawElements(rawField(body.toString("latin1"), "messages") ?? "[]");
  const admitted = messages.map((message, index) => {
    try {
      return admit(call, toOffered(message, texts[index] ?? "{}"));
    } catch (error) {
      throw error instanceof Refusal ? new Refusal(error.status, `message ${index}: ${error.message}`) : error;
    }
  });
  for (const record of admitted) broker.ingress.accept(record);
  return json(202, { accepted: admitted.length });
};

function toOffered(message: z.infer<typeof batchMessage>, text: string): Offered {
  return {
    key: decodeField("key", message.key, message.key_encoding) ?? Buffer.from(message.key ?? ""),
    payload:
      decodeField("payload", message.payload, message.payload_encoding) ??
      Buffer.from(rawField(text, "payload") ?? "", "latin1"),
    partition: message.partition ?? undefined,
  };
}

function decodeField(field: string, value: unknown, encoding: string | undefined): Buffer | undefined {
  if (!encoding) return undefined;
  if (encoding !== "base64") throw new Refusal(400, `invalid ${field}_encoding`);
  const bytes = Buffer.from(String(value), "base64");
  // Node decodes anything; only a round trip shows that it was base64.
  if (bytes.toString("base64") !== value) throw new Refusal(400, `invalid base64 ${field}`);
  return bytes;
}

async function batchBody(call: Call): Promise<Buffer> {
  const { batchBytes, compression } = call.broker.features;
  const sent = await call.body(batchBytes);
  const encoding = call.headers["content-encoding"] ?? "identity";
  // A release without compression ignores the header, and then finds that the body is not JSON.
  if (!compression || encoding === "identity") return sent;
  if (encoding !== "gzip" && encoding !== "zstd") throw new Refusal(415, "unsupported Content-Encoding");
  let body: Buffer;
  try {
    body = encoding === "gzip" ? gunzipSync(sent) : Buffer.from((await Zstd.load()).decompress(sent));
  } catch (error) {
    throw new Refusal(400, `read body: ${error}`);
  }
  if (body.length > batchBytes) throw new Refusal(413, "request body too large");
  return body;
}

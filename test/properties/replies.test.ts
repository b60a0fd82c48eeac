import { once } from "node:events";
import { createServer } from "node:net";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { BrokerError } from "../../brokers/api/model/errors.ts";
import { KafkaClient } from "../../brokers/kafka/client/client.ts";
import { Fetcher } from "../../brokers/kafka/client/fetcher.ts";
import { FrameTooLarge, frameReader } from "../../brokers/kafka/protocol/frames.ts";
import { NaradClient } from "../../brokers/narad/client.ts";
import { Encoder } from "../sandbox/kafka/kafkajs.mjs";
import { check } from "./check.ts";

const MIB = 2 ** 20;
const PAYLOAD = "marker-payload";
const edits = fc.array(fc.tuple(fc.nat(), fc.constantFrom(0, 1, 0x7f, 0x80, 0xff)), { minLength: 1, maxLength: 3 });

function edited(bytes, edits) {
  const copy = Buffer.from(bytes);
  for (const [at, value] of edits) copy[at % copy.length] = value;
  return copy;
}

function named(error) {
  expect(error).toBeInstanceOf(BrokerError);
  expect(error.message).not.toContain(PAYLOAD);
  return error.code;
}

async function serve(onData) {
  const sockets = new Set();
  const server = createServer((socket) => {
    sockets.add(socket);
    socket.on("error", () => undefined).on("close", () => sockets.delete(socket));
    socket.on("data", (bytes) => onData(socket, bytes));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return server.address().port;
}

/** Resolves to how many MiB the client took before it hung up. */
async function flood(socket, head, most) {
  const part = Buffer.alloc(MIB);
  socket.write(head);
  let sent = 0;
  while (sent < most && !(await new Promise((done) => socket.write(part, done)))) sent++;
  socket.destroy();
  return sent;
}

const connection = (driver, port) => ({
  driver,
  endpoints: [`127.0.0.1:${port}`],
  tls: { disabled: true },
  login: { username: "user", password: "password" },
});

describe("Kafka's client", () => {
  const [FETCH, METADATA, HANDSHAKE, VERSIONS, AUTHENTICATE] = [1, 3, 17, 18, 36];
  const int = (value) => new Encoder().writeInt32(value).buffer;
  const framed = (id, body) => Buffer.concat([int(body.length + 4), id, body]);
  const spoken = (key) => new Encoder().writeInt16(key).writeInt16(4).writeInt16(4);
  const partition = new Encoder()
    .writeInt32(0)
    .writeInt16(0)
    .writeInt64(1)
    .writeInt64(1)
    .writeInt32(0)
    .writeBytes(PAYLOAD);
  const fetched = new Encoder().writeInt32(0).writeInt32(1).writeString("t").writeArray([partition]).buffer;

  /** A broker that is sound until it is asked to fetch, so that it never names an address but its own. */
  async function start() {
    const mock = { answer: undefined };
    const port = await serve((socket, request) => {
      const [key, version, id] = [request.readInt16BE(4), request.readInt16BE(6), request.subarray(8, 12)];
      if (key === FETCH) return mock.answer(socket, id);
      const reply = new Encoder();
      if (key === HANDSHAKE) reply.writeInt16(request.includes("PLAIN") ? 0 : 33).writeArray(["PLAIN"]);
      if (key === AUTHENTICATE && version < 2) reply.writeInt16(0).writeInt16(-1).writeInt32(0).writeInt64(0);
      if (key === AUTHENTICATE && version >= 2)
        reply
          .writeBuffer(Buffer.from([0, 0, 0, 0, 1]))
          .writeInt64(0)
          .writeInt8(0);
      if (key === VERSIONS) reply.writeInt16(0).writeArray([FETCH, METADATA].map(spoken)).writeInt32(0);
      if (key === METADATA) {
        reply.writeInt32(0).writeInt32(1).writeInt32(0).writeString("127.0.0.1").writeInt32(port).writeInt16(-1);
        reply.writeString("cluster").writeInt32(0).writeInt32(1).writeInt16(0).writeString("t").writeBoolean(false);
        reply.writeInt32(1).writeInt16(0).writeInt32(0).writeInt32(0).writeArray([0]).writeArray([0]);
      }
      socket.write(framed(id, reply.buffer));
    });
    const client = new KafkaClient(connection("kafka", port));
    onTestFinished(() => client.close());
    const fetch = (answer) => {
      mock.answer = answer;
      const fetcher = new Fetcher(client, { committed: true, channel: "fetch" });
      return fetcher.fetch({ topic: { name: "t" }, index: 0, from: 0, bytes: 128 * MIB }).then(() => "read", named);
    };
    expect(await fetch((socket, id) => socket.write(framed(id, fetched)))).toBe("read");
    return fetch;
  }

  test("names a reply that a hang-up cuts short", async () => {
    const fetch = await start();
    await check(10, fc.nat(fetched.length + 7), async (cut) =>
      expect(await fetch((socket, id) => socket.end(framed(id, fetched).subarray(0, cut)))).toBe("unavailable"),
    );
  });

  test("hangs up on a reply that claims to be huge", async () => {
    const fetch = await start();
    let taken: Promise<number> | undefined;
    const answer = (socket) => {
      taken = flood(socket, int(2 ** 31 - 1), 300);
    };
    expect(await fetch(answer)).toBe("unavailable");
    expect(await taken).toBeLessThan(64);
  });

  test("finds the frame that is too large, and no other, however the stream is cut into chunks", () =>
    check(200, fc.tuple(fc.array(fc.nat(9)), fc.integer({ min: 1, max: 20 })), async ([lengths, size]) => {
      const frames = lengths.flatMap((length) => [int(length), Buffer.alloc(length, 0xff)]);
      const stream = Buffer.concat([...frames, int(-1)]);
      const delivered = [];
      const limit = frameReader((frame) => delivered.push(frame.toString("hex")));
      let at = 0;
      for (; at + size < stream.length; at += size) limit(stream.subarray(at, at + size));
      expect(() => limit(stream.subarray(at))).toThrow(new FrameTooLarge(int(-1)));
      expect(delivered.map((hex) => hex.length / 2 - 4)).toEqual(lengths);
      expect(delivered.join("")).toBe(Buffer.concat(frames).toString("hex"));
    }));

  test("names a reply that ends before its fields do", async () => {
    const fetch = await start();
    await check(10, fc.nat(fetched.length - 1), async (cut) =>
      expect(await fetch((socket, id) => socket.write(framed(id, fetched.subarray(0, cut))))).toBe("unavailable"),
    );
  });

  test("reads a corrupt reply or names it", async () => {
    const fetch = await start();
    await check(30, edits, (edits) => fetch((socket, id) => socket.write(framed(id, edited(fetched, edits)))));
  });
});

describe("Narad's client", () => {
  const body = JSON.stringify({ value: PAYLOAD });
  const head = (length) => `HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: ${length}\r\n\r\n`;
  const whole = Buffer.from(head(body.length) + body);

  async function start() {
    const mock = { answer: undefined };
    const client = new NaradClient(connection("narad", await serve((socket) => mock.answer(socket))));
    onTestFinished(() => client.close());
    const get = (answer) => {
      mock.answer = answer;
      return client.get("/v1/topics/t/consume", z.object({ value: z.string() })).then(() => "read", named);
    };
    expect(await get((socket) => socket.end(whole))).toBe("read");
    return get;
  }

  test("names a truncated reply", async () => {
    const get = await start();
    await check(15, fc.nat(whole.length - 1), async (cut) =>
      expect(await get((socket) => socket.end(whole.subarray(0, cut)))).toBe("unavailable"),
    );
  });

  test("reads a corrupt reply or names it", async () => {
    const get = await start();
    await check(30, edits, (edits) => get((socket) => socket.end(edited(whole, edits))));
  });

  test.for([
    ["body", head(2 ** 31)],
    ["chunk", "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n7fffffff\r\n"],
  ])("hangs up on a huge %s", async ([, head]) => {
    const get = await start();
    let taken: Promise<number> | undefined;
    const code = await get((socket) => {
      taken = flood(socket, head, 200);
    });
    expect(code).toBe("unavailable");
    expect(await taken).toBeLessThan(100);
  });
});

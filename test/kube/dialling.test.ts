import { getEventListeners, once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { Agent, buildConnector, request } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { dialsUntil } from "../../kube/dialling.ts";
import { mockApi, reply } from "./mock-api.ts";

function dialling() {
  const closing = new AbortController();
  const dispatcher = new Agent({ connect: dialsUntil(closing.signal, (signal) => buildConnector({ signal })) });
  onTestFinished(() => dispatcher.destroy());
  return { closing, dispatcher };
}

test("a socket that has connected is not kept by the signal that would have ended its dial", async () => {
  const api = await mockApi((_, response) => reply(response, {}));
  const { closing, dispatcher } = dialling();
  await (await request(api.url, { dispatcher })).body.text();
  expect(getEventListeners(closing.signal, "abort")).toEqual([]);
});

test("closing ends a TLS handshake that hangs", async () => {
  const server = createServer((socket) => socket.on("error", () => undefined).resume());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const { closing, dispatcher } = dialling();
  server.once("connection", () => closing.abort());
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  await expect(request(url, { dispatcher })).rejects.toThrow("aborted");
});

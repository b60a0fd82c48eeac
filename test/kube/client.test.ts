import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { expect, onTestFinished, test } from "vitest";
import { clientOf, mockApi, reply } from "./mock-api.ts";

test("rereads a rotated service account token after one 401", async () => {
  const root = mkdtempSync(join(tmpdir(), "understudy-token-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const account = join(root, "var/run/secrets/kubernetes.io/serviceaccount");
  mkdirSync(account, { recursive: true });
  const inCluster = new KubeConfig();
  inCluster.loadFromCluster(root);
  let valid = "old";
  const api = await mockApi(({ headers }, response) =>
    reply(response, {}, headers.authorization === `Bearer ${valid}` ? 200 : 401),
  );
  // Only the user is taken from that config, so that nothing but the mock is dialled.
  const client = clientOf(api.url, undefined, inCluster.users[0]);

  writeFileSync(join(account, "token"), valid);
  await client.get("/thing");
  valid = "new";
  writeFileSync(join(account, "token"), valid);
  await client.get("/thing");
  expect(api.calls.map(({ headers }) => headers.authorization)).toEqual(["Bearer old", "Bearer old", "Bearer new"]);
});

test("gives up after the second 401", async () => {
  const api = await mockApi((_, response) => reply(response, { message: "Unauthorized" }, 401));
  await expect(clientOf(api.url).get("/thing")).rejects.toMatchObject({ status: 401, message: "Unauthorized" });
  expect(api.calls).toHaveLength(2);
});

test("sends a token without its line ending, as the user that the kubeconfig impersonates", async () => {
  const api = await mockApi((_, response) => reply(response, {}));
  await clientOf(api.url, undefined, { token: "abc\n", impersonateUser: "limited" }).get("/thing");
  expect(api.calls[0]?.headers).toMatchObject({ authorization: "Bearer abc", "impersonate-user": "limited" });
});

test("a 404 is an answer to get and delete, and an error to merge", async () => {
  const client = clientOf((await mockApi((_, response) => reply(response, {}, 404))).url);
  await expect(client.get("/thing")).resolves.toBeUndefined();
  await expect(client.delete("/thing")).resolves.toBeUndefined();
  await expect(client.merge("/thing", {})).rejects.toMatchObject({ status: 404, message: "HTTP 404" });
});

test("does not quote a reply that is not JSON", async () => {
  const api = await mockApi((_, response) => response.end("<html>hunter2"));
  await expect(clientOf(api.url).get("/thing")).rejects.toThrow(/^the reply is not JSON[^<]*$/);
});

test.each(["headers", "body"])("the deadline ends a wait for the %s, even with a signal", async (part) => {
  const api = await mockApi((_, response) => part === "body" && response.write("{"));
  const call = clientOf(api.url, 200).call({ method: "GET", path: "/thing", signal: new AbortController().signal });
  await expect(call).rejects.toThrow("no answer within 0.2s");
});

test("the deadline ends a TLS handshake that hangs", async () => {
  const server = createServer((socket) => socket.on("error", () => undefined).resume());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const client = clientOf(`https://127.0.0.1:${(server.address() as AddressInfo).port}`, 100);
  await expect(client.get("/thing")).rejects.toThrow("no answer within 0.1s");
});

test("a request that is starting when the client closes is not sent", async () => {
  const api = await mockApi((_, response) => reply(response, {}));
  const client = clientOf(api.url);
  await Promise.all([expect(client.delete("/thing")).rejects.toThrow("closed"), client.close()]);
  expect(api.calls).toEqual([]);
});

import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { createSecureContext, createServer } from "node:tls";
import { expect, onTestFinished, test, vi } from "vitest";
import { answersAs } from "../../brokers/net/certificate.ts";
import { NameTrials } from "../../operator/observe/broker/name-trials.ts";
import { createAuthority } from "../sandbox/pki.ts";

test("a name is covered if the certificate that the listener chooses for it is, and unknown without an answer", async () => {
  const authority = await createAuthority();
  const [usual, chosen] = await Promise.all([authority.issue(["*.shop.svc"]), authority.issue(["routed"])]);
  const server = createServer({
    SNICallback: (name, use) => use(null, createSecureContext(name === "routed" ? chosen : usual)),
  });
  server.on("secureConnection", (socket) => socket.on("error", () => undefined).resume());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const address = { host: "127.0.0.1", port: (server.address() as AddressInfo).port };
  const connection = { tls: { disabled: false, ca: authority.caPem }, login: { username: "", password: "" } };
  const tried = ["broker.shop.svc", "routed", "broker"].map((name) => answersAs(connection, address, name));
  expect(await Promise.all(tried)).toEqual([true, true, false]);
  await once(server.close(), "close");
  expect(await answersAs(connection, address, "routed")).toBeUndefined();
});

test("a name that hangs holds up no other, and none is tried at every observation", async () => {
  const tryName = vi.fn((name: string) => (name === "hangs" ? new Promise<boolean>(() => {}) : Promise.resolve(true)));
  const trials = new NameTrials(tryName);
  await expect.poll(() => [...trials.results(["hangs", "broker"])], { timeout: 30_000 }).toEqual([["broker", true]]);
  expect(tryName).toHaveBeenCalledTimes(2);
});

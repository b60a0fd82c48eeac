import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { narad as driver } from "../../brokers/narad/driver.ts";
import { naradUrls } from "../../brokers/narad/endpoints.ts";
import { createAuthority } from "../sandbox/pki.ts";
import { waitFor } from "../sandbox/process.ts";
import { startProxy } from "../sandbox/proxy.ts";
import { chunkOf } from "../support/copying.ts";
import { setUp } from "./harness.ts";

describe("endpoints", () => {
  const written = (endpoints: string[], disabled = false) => ({ driver: "narad", endpoints, tls: { disabled } });

  test.for([
    ["https://a.example/", ["https://a.example"]],
    ["a.example:7942", ["https://a.example:7942"]],
    [" https://a.example, b.example/narad// ", ["https://a.example", "https://b.example/narad"]],
    ["HTTPS://A.example:443", ["https://a.example"]],
    ["[::1]:7942", ["https://[::1]:7942"]],
  ] as const)("reads %s", ([text, urls]) => {
    expect(naradUrls(written([text])).api).toEqual(urls);
  });

  test.for([
    ["http://a.example", /set spec.tls.disabled/],
    ["ftp://a.example", /not a base URL/],
    ["a.example?x=1", /not a base URL/],
    [" , ", /is blank/],
    ["https://admin:hunter2@a.example", /^(?!.*hunter2).*adminSecretRef/],
  ] as const)("refuses %s, naming the cure", ([text, cure]) => {
    expect(() => driver.addresses(written([text]))).toThrow(cure);
  });

  test("lists the metrics addresses among those that are dialled", () => {
    const settings = { metricsEndpoints: ["n0.example:9100, http://n1.example:9100/metrics"] };
    expect(driver.addresses({ ...written(["a.example"], true), settings })).toEqual({
      endpoints: [{ text: "http://a.example", host: "a.example", port: 80 }],
      others: ["n0.example", "n1.example"].map((host) => ({ host, port: 9100 })),
    });
  });
});

describe.concurrent("a connection", () => {
  test("moves to the next endpoint when one fails", async (context) => {
    const [first, second] = [await setUp(context), await setUp(context)];
    first.narad.standIn.intercept(() => "hangUp");
    const broker = second.connectWith({ endpoints: [`${first.narad.url}/,${second.narad.url.slice(7)}`] });
    expect(await broker.describe()).toMatchObject({ nodes: 1 });
    second.narad.standIn.intercept(() => "hangUp");
    await expect(broker.describe()).rejects.toMatchObject({ code: "unavailable" });
  });

  test("does not follow a redirect", async (context) => {
    const { narad, broker } = await setUp(context);
    const paths: string[] = [];
    narad.standIn.intercept(({ path }) => {
      paths.push(path);
      return { status: 307, headers: { location: `${narad.url}/elsewhere` } };
    });
    await expect(broker.access.list()).rejects.toMatchObject({ code: "redirectRefused" });
    expect(paths).toEqual(["/v1/users"]);
  });

  test("trusts its CA, with CRLF line ends too, and nothing else", async (context) => {
    const { narad, connectWith } = await setUp(context);
    const [authority, stranger] = [await createAuthority(), await createAuthority()];
    const upstreamPort = Number(new URL(narad.url).port);
    const right = await startProxy({ upstreamPort, tls: await authority.issue(["127.0.0.1"]) });
    const misnamed = await startProxy({ upstreamPort, tls: await authority.issue(["other.example"]) });
    for (const proxy of [right, misnamed]) context.onTestFinished(proxy.close);
    const describeAt = (port: number, ca?: string) =>
      connectWith({ endpoints: [`127.0.0.1:${port}`], tls: { disabled: false, ca } }).describe();

    expect(await describeAt(right.port, authority.caPem.replace(/\r?\n/g, "\r\n"))).toMatchObject({ nodes: 1 });
    const failed = { code: "tlsFailed" };
    await expect(describeAt(right.port, stranger.caPem)).rejects.toMatchObject(failed);
    await expect(describeAt(right.port)).rejects.toMatchObject(failed);
    await expect(describeAt(misnamed.port, authority.caPem)).rejects.toMatchObject(failed);
    await expect(describeAt(upstreamPort, authority.caPem)).rejects.toMatchObject(failed);
  });

  test("refuses a broker with security off", async (context) => {
    const { narad, broker } = await setUp(context);
    narad.standIn.intercept(() => ({ status: 200, body: { topics: [] } }));
    await expect(broker.describe()).rejects.toMatchObject({ code: "nodeInsecure" });
  });

  test("sends no password to a plain metrics listener", async (context) => {
    const [api, listener] = [await setUp(context), await setUp(context, "2.0")];
    const users: unknown[] = [];
    listener.narad.standIn.intercept(({ user }) => void users.push(user));
    await api
      .connectWith({ settings: { metricsEndpoints: [listener.narad.url] } })
      .source([])
      .backlog();
    expect(users).toEqual([undefined]);
  });

  test.for([200, 307, 400, 401, 403, 404, 422, 429, 500])(
    "quotes no payload, key or password when a %i echoes them",
    async (status, context) => {
      const { narad, broker, sink, troubles } = await setUp(context, "2.0");
      await narad.client.produce("t", 1, { partition: 0 });
      const source = broker.source([{ name: "t" }]);
      await waitFor("the record", () => narad.standIn.records("t").length > 0);
      narad.standIn.intercept(({ path }) =>
        /produce\?|consume|users/.test(path) ? { status, body: `SECRET ${path}` } : undefined,
      );
      const errors: unknown[] = [
        await broker.users.putUser({ username: "u", password: "SECRET" }).catch((error) => error),
        await source.read("t/0", 0, { to: 1, bytes: 100 }).catch((error) => error),
      ];
      sink()
        .write(
          "t/0",
          chunkOf(["SECRET"], () => "SECRET"),
          (refusal) => Promise.reject(refusal),
        )
        .catch((refusal) => errors.push(refusal));
      await waitFor("the write to fail", () => errors.length > 2 || troubles.some(Boolean));
      expect(errors.slice(0, 2)).toEqual([expect.any(Error), expect.any(Error)]);
      for (const secret of ["SECRET", narad.connection.login.password]) {
        expect(inspect([errors, troubles])).not.toContain(secret);
      }
    },
  );
});

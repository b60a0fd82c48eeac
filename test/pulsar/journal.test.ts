import { expect, test } from "vitest";
import { driverFor, mockPulsar } from "./mock.ts";

test("a journal keeps one version of each key, and a broker that is behind does not take it back", async () => {
  let properties: Record<string, string> = { unreplicated: "left alone" };
  const mock = await mockPulsar(({ method, path, body }) => {
    if (method === "PUT") Object.assign(properties, JSON.parse(body));
    if (method === "DELETE") delete properties[path.split("/").at(-1) ?? ""];
    return method === "GET" && path.endsWith("/properties") ? { body: properties } : undefined;
  });
  const journal = driverFor([mock.url]).journal("control");
  const key = "plan/dr/orders";
  await journal.put({ key, version: 1, value: "first" });
  const stale = { ...properties };
  for (const version of [3, 2]) await journal.put({ key, version, value: `v${version}` });
  const entries = await journal.read();
  await journal.maintain();
  expect(Object.values(properties)).toEqual(["left alone", expect.stringContaining("v3")]);

  properties = stale;
  expect(await journal.read()).toBe(entries);
  await journal.maintain();
  expect(Object.keys(properties)).toHaveLength(2);
});

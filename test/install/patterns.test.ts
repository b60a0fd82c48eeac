import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { OPERATOR_NAMESPACE } from "../sandbox/operator.ts";
import { inRepository } from "../sandbox/repository.ts";
import { type ApiServer, startApiServer } from "./api-server.ts";

const DEFINITION = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const LINKS = `/apis/understudy.dev/v1alpha1/namespaces/${OPERATOR_NAMESPACE}/replicationlinks`;
const STORED = { topics: ["orders", "old-.*"], groups: [".*"] };

let server: ApiServer;

const link = (name: string, spec: object) => ({
  apiVersion: "understudy.dev/v1alpha1",
  kind: "ReplicationLink",
  metadata: { name },
  spec: { remote: "a-b", source: "a", topics: ["orders"], ...spec },
});
const tryOut = (spec: object) => server.api.call("POST", `${LINKS}?dryRun=All`, link("tried", spec));
const PATIENT = { timeout: 30_000 };

async function replace(path: string, change: (object: Record<string, object>) => object) {
  const object = (await server.api.call("GET", path)) as Record<string, object>;
  return server.api.call("PUT", path, { ...object, ...change(object) });
}

// One link is stored first, under a definition that has no rules for these lists.
beforeAll(async () => {
  server = await startApiServer();
  const text = readFileSync(inRepository("crds/replicationlinks.understudy.dev.yaml"), "utf8");
  const current = load(text) as { spec: object };
  const lenient = JSON.stringify(current, (key, value) => (key === "x-kubernetes-validations" ? undefined : value));
  await server.api.call("POST", DEFINITION, JSON.parse(lenient));
  await vi.waitFor(() => server.api.call("POST", LINKS, link("stored", STORED)), PATIENT);
  await replace(`${DEFINITION}/replicationlinks.understudy.dev`, () => ({ spec: current.spec }));
  await vi.waitFor(() => expect(tryOut({ lanes: 1, mode: "metadataOnly" })).rejects.toThrow(/has no use/), PATIENT);
}, 180_000);
afterAll(() => server?.stop());

test.for([
  { topics: ["orders\\..*"] },
  { topics: [".*"] },
  { topics: ["orders,payments"] },
  { topics: ["orders-.*"] },
  { exclude: [".*[\\-\\.]internal"] },
  { groups: [".*"] },
  { groups: ["one, two"] },
  { groups: ["one|two"] },
])("%j is refused, with what to write", async (spec) => {
  await expect(tryOut(spec)).rejects.toThrow(/no regular expression or comma list\. Write each name as an entry/);
});

test("a name that no topic can have is refused in words", async () => {
  await expect(tryOut({ topics: ["my orders"] })).rejects.toThrow(/must be a topic's name, of letters/);
});

test("patterns are accepted, up to the longest lists", async () => {
  const many = (count: number) => Array.from({ length: count }, (_, index) => `${index}*`.padEnd(255, "x"));
  const usual = {
    topics: ["payments.*", "*.events", "shop/eu/*-v1"],
    exclude: ["*tmp*"],
    groups: ["*-eu", "$Default"],
  };
  for (const spec of [usual, { topics: many(256), exclude: many(256), groups: many(64) }])
    await expect(tryOut(spec)).resolves.toMatchObject({ spec });
});

test("a link that was stored with a regular expression can be given a status and edited, and gains no other", async () => {
  const path = `${LINKS}/stored`;
  const edit = (change: object) => replace(path, ({ spec }) => ({ spec: { ...spec, ...change } }));
  await replace(`${path}/status`, () => ({ status: { observedGeneration: 1, state: "running" } }));
  await expect(edit({ lanes: 2 })).resolves.toMatchObject({ status: { state: "running" } });
  await expect(edit({ groups: [".*", "billing.+"] })).rejects.toThrow(/no regular expression/);
});

test("the refusal of a regular expression names the entry", async () => {
  await expect(tryOut({ topics: ["orders", "pay-.*", "x|y"] })).rejects.toThrow('the entry "pay-.*" is refused');
  const longest = Array.from({ length: 256 }, (_, index) => `${index}`.padEnd(253, "x") + (index < 255 ? "" : ".+"));
  await expect(tryOut({ topics: longest })).rejects.toThrow(/the entry "255x+\.\+" is refused/);
});

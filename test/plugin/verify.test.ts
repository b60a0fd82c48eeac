import { expect, test } from "vitest";
import { digest } from "../../common/json.ts";
import type { Link } from "../../crds/schema/link.ts";
import { TOPIC_REPORT_ANNOTATION } from "../../crds/schema/topic-report.ts";
import { type Finding, VERIFY_ANNOTATION, type Verification } from "../../crds/schema/verification.ts";
import { NOW } from "./fixtures.ts";
import { cluster } from "./harness.ts";

const MISSING: Finding = { result: "different", kind: "missing", message: "The record at offset 7 is missing on b." };

/** A cluster whose operator answers each request of this kind at once. */
async function answering(annotation: string, statusFor: (request: string) => Link["status"]) {
  const world = await cluster();
  const asked: unknown[] = [];
  world.hooks.onEdit = (link: Link) => {
    const text = link.metadata.annotations?.[annotation];
    if (text === undefined) return;
    asked.push(JSON.parse(text));
    link.status = { ...link.status, ...statusFor(digest(text)) };
  };
  return { ...world, asked, annotations: () => world.store.replicationlinks[0]?.metadata.annotations };
}

const verifying = (answer: Partial<Verification>) =>
  answering(VERIFY_ANNOTATION, (request) => ({ verification: { request, startTime: NOW, ...answer } }));

test.for([
  ["same", 0],
  ["different", 3],
  ["unknown", 6],
] as const)("verify exits for %s with %i, and removes its request", async ([result, code]) => {
  const { plugin, asked, annotations } = await verifying({ result });
  const outcome = await plugin("verify --topic ord* --sample 500 --max-lag 1m -o json");
  expect([outcome.code, JSON.parse(outcome.out)]).toMatchObject([code, { name: "orders-dr", result }]);
  expect([asked, annotations()]).toEqual([
    [{ time: expect.any(String), topics: ["ord*"], sample: 500, waitSeconds: 60 }],
    {},
  ]);
});

test("verify names the differences, and what it left out", async () => {
  const { plugin } = await verifying({ result: "different", findings: [MISSING], leftOut: { diverted: 2 } });
  expect((await plugin("verify")).out).toMatch(
    /DIFFERENT\s+Differences\s+The record at offset 7.*\s+Left out\s+2 stranded/,
  );
});

test("verify shows its progress, and withdraws its request at --timeout", async () => {
  const compared = { percent: 40, partitions: 2, records: 900, positions: 0 };
  const { plugin, annotations } = await verifying({ message: "Comparing.", compared });
  expect(await plugin("verify --timeout 1s")).toMatchObject({
    code: 5,
    err: expect.stringContaining("40%: 2 partitions"),
  });
  expect(annotations()).toEqual({});
});

test.for(["verify --sample 0", "verify --max-lag 2h", "status --topics --watch", "status --group g"])(
  "%s is wrong usage",
  async (line) => {
    const { plugin, writes } = await cluster();
    expect([(await plugin(line)).code, writes()]).toEqual([2, []]);
  },
);

test("status --topics shows an unknown lag as such, and then does not exit with 0", async () => {
  const topics = [
    { topic: "mail", from: "a", problem: "It cannot be read." },
    { topic: "orders", from: "a", lagRecords: 12, lagSeconds: 3 },
  ];
  const positions = [{ group: "shop", topic: "orders", source: { unread: 5, offsets: [9] }, target: {} }];
  const { plugin, annotations } = await answering(TOPIC_REPORT_ANNOTATION, (request) => ({
    topicReport: { request, askedTime: NOW, time: NOW, topics, positions, unknown: ["b cannot be read."] },
  }));
  const { code, out } = await plugin("status --topics");
  expect(out).toMatch(/mail +a +\? +\? +unknown +It cannot be read.\s+orders +a +12 +3 +12 records \(3s\)/);
  expect(out).toMatch(/shop +orders +5 +\? +9 +-\s+Not known: b cannot/);
  expect([code, annotations()]).toEqual([6, {}]);
  expect(JSON.parse((await plugin("status --topics -o json")).out).links).toMatchObject([{ topics, positions }]);
});

test("without the right to patch, status --topics still shows the status, and names the right", async () => {
  const { plugin, hooks } = await cluster();
  hooks.refuse = ({ method }) => (method === "PATCH" ? 403 : undefined);
  expect(await plugin("status --topics")).toMatchObject({
    code: 6,
    out: expect.stringMatching(/PROTECTED[\s\S]*needs patch/),
  });
});

import { describe, expect, test } from "vitest";
import type { Side } from "../../operator/decide/model/side.ts";
import { type Snapshot, snapshotsOf } from "../../pod-contract/progress.ts";
import { Model } from "./model.ts";
import type { Region } from "./region.ts";

const LINK = "dr/orders";
const PROGRESS = `progress/${LINK}/0`;

/** Writes what a holder of a replicator's login could, and keeps the real pods from writing over it. */
function forge(model: Model, key: string, value: unknown): void {
  for (const region of [model.a, model.b]) {
    const { progress } = region;
    progress.set(key, { key, version: 2 ** 50, value });
    const set = progress.set.bind(progress);
    progress.set = (written, entry) => (written === key ? progress : set(written, entry));
  }
}

const honest = (model: Model): Snapshot => snapshotsOf(model.b.progress, LINK)[0] as Snapshot;
const planRecord = (region: Region): unknown => region.control.get("plan/dr/orders")?.value;

/** Has the operator see something more of a region than the model provides. */
function amend(region: Region, change: (side: Side) => Side): void {
  const observe = region.observe.bind(region);
  region.observe = (interests) => change(observe(interests));
}

describe.each([
  ["a queue", () => Model.protecting()],
  ["a log", () => Model.protectingLog()],
])("on %s, a forged progress entry", (_, protecting) => {
  test("cannot pose as a plan's or a link's record", () => {
    const moved = protecting();
    moved.settle({ active: "b", epoch: 2 });
    expect(moved.writable()).toEqual(["b"]);
    const model = protecting();
    const before = planRecord(model.a);
    for (const { key, value } of moved.b.control.values()) forge(model, key, value);
    model.run();
    expect([model.writable(), planRecord(model.a), planRecord(model.b)]).toEqual([["a"], before, before]);
    expect(model.linkRecord(model.b).flow.from).toBe("a");
  });

  test.each([
    ["a drain that nobody asked for", { drained: 2, positioned: 2 }],
    ["a later flow", { flow: 2, drained: 2, positioned: 2 }],
    ["a dead source", { trouble: { side: "source", code: "unavailable", message: "lost" } }],
    ["a plan's fields", { active: "b", serving: "b", epoch: 2, presumeLost: "a" }],
    ["nonsense", { partitions: 7 }],
  ])("starts no move by claiming %s", (_, claim) => {
    const model = protecting();
    const before = planRecord(model.a);
    forge(model, PROGRESS, { ...honest(model), ...claim });
    model.run();
    model.skip(3_600_000);
    model.run();
    expect([model.writable(), planRecord(model.a), planRecord(model.b)]).toEqual([["a"], before, before]);
  });

  test("does not end Drain by saying so", () => {
    const model = protecting().intoDrain();
    forge(model, PROGRESS, { ...honest(model), drained: 2, positioned: 2 });
    model.run();
    expect([model.step, model.writable()]).toEqual(["Drain", []]);
  });

  test("is all that a replicator can write: it has no right on the control journal but to read", () => {
    const model = protecting();
    for (const region of [model.a, model.b]) {
      const users = [...region.passwords.keys()].filter((user) => user.startsWith("repl-"));
      expect(users).not.toEqual([]);
      expect(users.filter((user) => region.may(user, "write", "understudy.control"))).toEqual([]);
    }
  });
});

describe("a replicator's pod", () => {
  function applied(prepare: (model: Model) => void): string {
    const manifests: unknown[] = [];
    Model.protecting((model) => {
      prepare(model);
      model.lets = (action) => {
        if (action.do === "apply" && action.manifest.kind === "StatefulSet") manifests.push(action.manifest);
        return true;
      };
    });
    return JSON.stringify(manifests);
  }

  test("runs the operator's image with no token, whatever the link holds", () => {
    const own = { image: "MINE", serviceAccountName: "MINE", containers: ["MINE"], automountServiceAccountToken: true };
    const manifests = applied(({ link }) => Object.assign(link.spec, own, { pod: own }));
    expect(manifests).toContain('"image":"understudy"');
    expect(manifests).toContain('"automountServiceAccountToken":false');
    expect(manifests).not.toMatch(/MINE|serviceAccountName/);
  });

  test("is given the allowlist of both its clusters", () => {
    const allowlist = { hosts: ["*.example.com"], ports: [443] };
    const { a, b } = Model.protecting((model) => {
      for (const region of [model.a, model.b])
        amend(region, ({ broker, ...side }) => ({
          ...side,
          broker: broker && { ...broker, connection: { ...broker.connection, allowlist } },
        }));
    });
    const files = [...a.objects.values(), ...b.objects.values()].flatMap(({ data }) => data?.["access.json"] ?? []);
    expect(files.map((file) => JSON.parse(atob(file)))).toMatchObject([
      { source: { allowlist }, target: { allowlist } },
    ]);
  });

  test("has its refusal to dial shown as the link's state", () => {
    const model = Model.protecting();
    const trouble = { side: "source", code: "destinationRefused", message: "Add it to allowedHosts." };
    forge(model, PROGRESS, { ...honest(model), trouble });
    model.tick();
    expect(model.link.status).toMatchObject({
      state: "destinationRefused",
      cause: expect.stringContaining(trouble.message),
    });
  });

  test("that cannot start because its site is refused shows the same", () => {
    const model = new Model();
    for (const region of [model.a, model.b])
      amend(region, (side) => ({ ...side, site: { unknown: "Refused." }, siteRefusal: "Refused." }));
    model.run();
    expect(model.link.status).toMatchObject({ state: "destinationRefused", cause: "Refused." });
  });
});

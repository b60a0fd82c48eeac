import { describe, expect, test } from "vitest";
import { planKind } from "../../crds/schema/plan.ts";
import { Model } from "./model.ts";

const OPEN = { rights: "A topic's first ACL would lock everyone else out." };
const FORCED = { active: "b", epoch: 2, presumeLost: "a" };

/** The modelled broker throws at any change of rights that it cannot manage. */
function byWorkloads(prepare?: (model: Model) => void): Model {
  return Model.protectingLog((model) => {
    for (const region of [model.a, model.b]) region.cannotManage = OPEN;
    model.a.deploy("checkout", 4);
    model.b.deploy("checkout", 2);
    model.edit({ fence: "workloads" });
    prepare?.(model);
  });
}

const scales = ({ a, b }: Model, name = "checkout") => [a.scaleOf(name), b.scaleOf(name)];

describe("a fence by rights, where they cannot be managed", () => {
  test("stalls a first apply, while the link copies", () => {
    const model = new Model();
    model.playLog();
    model.b.cannotManage = OPEN;
    model.run();
    expect(model.outcome).toMatchObject({
      state: "stalled",
      message: expect.stringMatching(/first ACL.*set fence: workloads/),
    });
    expect([model.link.status?.state, model.b.end("orders"), model.b.grants]).toEqual(["running", 100, []]);
  });

  test("holds back a planned move, and not a forced one", () => {
    const model = Model.protectingLog();
    model.b.cannotManage = OPEN;
    model.run();
    expect(model.failoverReady).toMatchObject({ holds: false, reason: "CannotFence" });
    model.settle({ active: "b", epoch: 2 });
    expect(model.step).toBe("Check");
    model.lose(model.a);
    model.settle({ presumeLost: "a" });
    expect([model.outcome?.state, model.b.scaleOf("worker")]).toEqual(["ready", 3]);
  });
});

describe("a fence by workloads", () => {
  test("stops the producers at both sites for the drain, and restores them once", () => {
    const model = byWorkloads().intoDrain();
    expect([scales(model), model.plan.status?.unfenceable]).toEqual([
      [0, 0],
      ["any writer that is not in spec.producers"],
    ]);
    model.pods.stuck = false;
    model.run();
    expect([scales(model), scales(model, "worker"), model.failoverReady?.holds]).toEqual([[4, 2], [0, 3], true]);
    model.a.deploy("checkout", 0);
    model.run();
    expect(scales(model)).toEqual([0, 2]);
  });

  test("waits until their pods are gone", () => {
    const model = byWorkloads();
    Object.assign(model.b.objects.get("Deployment/checkout") ?? {}, { status: { replicas: 1 } });
    model.settle({ active: "b", epoch: 2 });
    expect(model.outcome?.message).toContain("Fence: stopping the producers at the site of b");
  });

  test.each([
    ["b", "checkout"],
    ["a", "worker"],
  ] as const)("waits for a terminating pod at the site of %s, of %s", (site, name) => {
    const model = byWorkloads();
    const status = { replicas: 0, terminatingReplicas: 1 };
    Object.assign(model[site].objects.get(`Deployment/${name}`) ?? {}, { status });
    model.settle({ active: "b", epoch: 2 });
    expect(model.step).toBe("Fence");
    status.terminatingReplicas = 0;
    model.run();
    expect([model.plan.status?.active, scales(model)]).toEqual(["b", [4, 2]]);
  });

  test("lets them write while the consumers leave", () => {
    const model = byWorkloads((it) => Object.assign(it.a, { readers: ["shop"] }));
    model.edit({ active: "b", epoch: 2 });
    model.run(20);
    expect([scales(model), scales(model, "worker")]).toEqual([
      [4, 2],
      [0, 0],
    ]);
  });

  test("touches none of the application's rights where it could", () => {
    const model = byWorkloads((it) => {
      for (const region of [it.a, it.b]) region.cannotManage = undefined;
      it.b.grants.push({ user: "shop", right: "write", resource: "orders" });
    });
    model.settle({ active: "b", epoch: 2 });
    expect([model.a.rightsOf("shop"), model.b.rightsOf("shop")]).toEqual([
      ["read orders", "write orders"],
      ["write orders"],
    ]);
    expect([model.linkRecord(model.a).flow.from, model.failoverReady?.holds]).toEqual(["b", true]);
  });

  test("does not bring back on the standby a producer that also consumes", () => {
    const model = byWorkloads((it) => it.edit({ producers: it.plan.spec.consumers }));
    model.settle({ active: "b", epoch: 2 });
    expect([scales(model, "worker"), model.transcript().includes("worker to 3 at the site of a")]).toEqual([
      [0, 3],
      false,
    ]);
  });

  test.each<[string, (model: Model) => void]>([
    ["times out", (it) => it.skip(300_000)],
    [
      "is cancelled by an edit that also lists other producers",
      (it) => it.edit({ active: "a", epoch: 3, producers: [] }),
    ],
    ["loses its plan to one of another name", (it) => [it.rename("other"), it.edit({ active: "a", epoch: 3 })]],
  ])("restores them when the move %s", (_, end) => {
    const model = byWorkloads().intoDrain();
    end(model);
    model.run();
    expect([scales(model), scales(model, "worker")]).toEqual([
      [4, 2],
      [3, 0],
    ]);
  });

  test("restores those of a site that is lost half-way on its return", () => {
    const model = byWorkloads().intoDrain();
    model.lose(model.a);
    model.settle({ presumeLost: "a" });
    expect([scales(model), model.outcome?.state]).toEqual([[0, 2], "ready"]);
    model.revive(model.a);
    model.run();
    expect(scales(model)).toEqual([4, 2]);
  });

  test("is pending after a forced move until the old site's producers have restarted, and the link waits for it", () => {
    const model = byWorkloads();
    model.lose(model.a);
    model.settle(FORCED);
    model.lets = (action) => action.do !== "restart";
    model.revive(model.a);
    model.run();
    expect(model.plan.status?.owed?.[0]).toBe("Fence: restarting the producers at the site of a");
    expect(model.linkRecord(model.b).flow.from).toBe("a");
    model.lets = () => true;
    model.run();
    expect([model.linkRecord(model.b).flow.from, model.failoverReady?.holds]).toEqual(["b", true]);
    expect(model.transcript()).not.toContain("scale Deployment checkout");
  });

  test("ends the same wherever the operator is killed, and no producer runs between the drain and the alias", () => {
    const atRest = byWorkloads();
    for (let killAt = 1, count = 1; killAt <= count; killAt++) {
      const model = atRest.copy();
      let dead = false;
      count = 0;
      model.lets = () => {
        dead ||= ++count === killAt;
        return !dead;
      };
      model.edit({ active: "b", epoch: 2 });
      for (let tick = 0; tick < 45; tick++) {
        model.tick();
        if (dead) model.plan.status = undefined;
        dead = false;
        const draining = ["Drain", "Positions", "Seal", "Promote", "Redirect"].includes(model.step ?? "");
        for (const site of [model.a, model.b].filter((it) => draining && it.scaleOf("checkout")))
          expect(site.objects.get("ConfigMap/broker")?.data?.cluster).toBe("b");
      }
      expect([killAt, scales(model), scales(model, "worker"), model.failoverReady?.holds]).toEqual([
        killAt,
        [4, 2],
        [0, 3],
        true,
      ]);
    }
  });
});

test.each([
  ["orders@example.com", true],
  ["team/orders app", true],
  ["..", false],
  ["*", false],
  ["shop ", false],
  ["shop\n", false],
])("a client may be called %j: %s", (user, allowed) => {
  const spec = { links: ["orders"], active: "a", epoch: 1, clients: [{ user, passwordSecretRef: { name: "shop" } }] };
  expect(planKind.spec.safeParse(spec).success).toBe(allowed);
});

test("a scale that changes just before a move is the one that moves", () => {
  const model = Model.protecting();
  model.a.deploy("worker", 12);
  model.settle({ active: "b", epoch: 2 });
  expect(model.b.scaleOf("worker")).toBe(12);
});

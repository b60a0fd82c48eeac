import { describe, expect, test } from "vitest";
import type { Plan } from "../../../crds/schema/plan.ts";
import { operatorMetrics } from "../../../operator/metrics/registry.ts";
import { Model } from "../../failover/model.ts";
import { cachesOf } from "../../monitoring/scene.ts";

/** The series as exported by an operator that has restarted, and so knows only the plan's stored status. */
async function unfencedAfterRestart({ metadata, spec, status }: Plan) {
  const stored = { metadata, spec, status };
  const caches = { ...cachesOf({}), plans: { get: () => stored, list: () => [stored] } };
  const replica = { leading: () => true, settled: () => true, region: undefined, nowMs: () => 0 };
  const page = await operatorMetrics(caches, replica).metrics();
  return page.match(/^understudy_plan_old_side_unfenced\{.*\} (\d)$/m)?.[1];
}

function loseBoth(model: Model) {
  model.lose(model.a);
  model.lose(model.b);
  model.tick();
}

describe("after a restart, a plan that can read neither journal", () => {
  function afterForcedMove() {
    const model = Model.protecting();
    model.a.append("orders", 500);
    model.lose(model.a);
    model.settle({ active: "b", epoch: 2, presumeLost: "a" });
    return model;
  }

  test("still counts an old side that never returned as unfenced", async () => {
    const model = afterForcedMove();
    loseBoth(model);
    expect(await unfencedAfterRestart(model.plan)).toBe("1");
  });

  test("does not count an old side that it had fenced as unfenced", async () => {
    const model = afterForcedMove();
    model.revive(model.a);
    model.runUntil(() => model.plan.status?.owed?.[0]?.startsWith("Drain"));
    loseBoth(model);
    expect(model.plan.status?.move?.kind).toBe("forced");
    expect(await unfencedAfterRestart(model.plan)).toBe("0");
  });

  test("still counts the old side of a planned move as unfenced if its fence was in doubt", async () => {
    const model = Model.protecting();
    model.edit({ active: "b", epoch: 2 });
    model.runUntil(() => model.step === "Protect");
    model.lose(model.a);
    model.tick();
    loseBoth(model);
    expect(model.plan.status?.move?.kind).toBe("planned");
    expect(await unfencedAfterRestart(model.plan)).toBe("1");
  });
});

import { expect, test } from "vitest";
import type { Plan } from "../../crds/schema/plan.ts";
import { condition, lease, move, NOW, plan, cluster as side } from "./fixtures.ts";
import { cluster, obey } from "./harness.ts";

test("a failover makes one guarded edit, shows its steps, and does nothing the second time", async () => {
  const { plugin, hooks, writes } = await cluster();
  hooks.onEdit = obey;
  const { code, out } = await plugin("failover --reason upgrade", { answer: "y" });
  expect([code, out]).toMatchInlineSnapshot(`
    [
      0,
      "Planned move from a to b: plan dr/orders in mock
      Writes pause while a is drained. Nothing is left behind.
      If it has not reached Promote within 5m, it is undone.

    To copy first
      orders-dr: 12 records (1s)

    FailoverPlan orders is edited. Commit the same to Git:
      spec:
        active: b
        epoch: 2
        reason: upgrade

        0.0s  Check      checking that the move can be made
        0.5s  Fence      stopping the application on a
        1.0s  Promote    letting the application into b
        1.5s  Protect    reversing the links to copy from b to a
    b is serving. Writes paused for 2s.
    ",
    ]
  `);
  expect(await plugin("failover --yes")).toMatchObject({ code: 0, out: expect.stringContaining("already") });
  expect(writes().map(({ url, body }) => [url.searchParams.get("fieldManager"), body])).toEqual([
    ["understudy-plugin", { metadata: { resourceVersion: "1" }, spec: { active: "b", epoch: 2, reason: "upgrade" } }],
  ]);
});

test.for([
  ["failover", undefined],
  ["failover", ""],
  ["failover --force", "y"],
  ["drill round-trip", undefined],
  ["drill pause", "n"],
  ["release", "yes"],
] as const)("%s is not confirmed by %j", async ([line, answer]) => {
  const { plugin, writes } = await cluster();
  expect([(await plugin(line, { answer })).code, writes()]).toEqual([4, []]);
});

test("a dry run shows the risk and the edit, and stores nothing", async () => {
  const { plugin, store } = await cluster();
  const { code, out } = await plugin("failover --force --dry-run");
  expect(out).toMatch(/orders-dr: 12 records[\s\S]*has not reported a as down[\s\S]*presumeLost: a/);
  expect([code, store.failoverplans]).toEqual([0, [plan()]]);
});

test("a status written during the prompt does not stop the move, and an edit does", async () => {
  for (const [change, expected] of [
    [{ resourceVersion: "7" }, [0, "b"]],
    [{ resourceVersion: "7", generation: 2 }, [4, "a"]],
    [{ resourceVersion: "7", uid: "another" }, [4, "a"]],
  ] as const) {
    const { plugin, store } = await cluster();
    const answer = () => Object.assign(store.failoverplans[0]?.metadata ?? {}, change) && "y";
    const { code } = await plugin("failover --no-wait", { answer });
    expect([code, store.failoverplans[0]?.spec.active]).toEqual(expected);
  }
});

test("with the active side down, status and a planned move both point to --force", async () => {
  const conditions = [condition("Ready", false), condition("FailoverReady", false, "ActiveUnreachable")];
  const { plugin, writes } = await cluster({
    plans: [plan({}, { conditions })],
    clusters: [side("a", false), side("b")],
  });
  const { out } = await plugin("status -n dr");
  expect(out).toContain("12 records (1s) when last measured, and all that a took since");
  expect(out).toContain("failover orders --to b --force --namespace dr");
  expect(await plugin("failover --yes")).toMatchObject({ code: 4, err: expect.stringContaining("orders --force") });
  expect(writes()).toEqual([]);
});

test("without the operator a planned move is refused, and a forced one warned of", async () => {
  const { plugin, store } = await cluster();
  store.leases = [lease(300_000)];
  expect((await plugin("failover --yes")).code).toBe(4);
  const { code, out } = await plugin("failover --force --yes --timeout 50ms");
  expect([code, out]).toEqual([5, expect.stringContaining("The operator is not running")]);
});

test("a forced move needs no right but on the plan", async () => {
  const { plugin, hooks } = await cluster();
  hooks.refuse = ({ url }) => (url.pathname.includes("failoverplans") ? undefined : 403);
  hooks.onEdit = obey;
  expect((await plugin("failover --force --to b", { answer: "b" })).code).toBe(0);
});

test("following outlasts an API server that fails for a while", async () => {
  const { plugin, hooks } = await cluster();
  const failures = [503, 503];
  hooks.onEdit = (edited: Plan) => {
    obey(edited);
    hooks.refuse = () => failures.pop();
  };
  expect(await plugin("failover --yes")).toMatchObject({ code: 0, err: "warning: refused with 503 Still trying.\n" });
});

test("a move that is undone fails the command", async () => {
  const { plugin, hooks } = await cluster();
  hooks.onEdit = (edited: Plan) => {
    const conditions = [condition("Ready", false, "MoveTimedOut"), condition("Stalled", true)];
    edited.status = { ...edited.status, epoch: 2, conditions };
  };
  expect(await plugin("failover --yes")).toMatchObject({ code: 3, err: "error: MoveTimedOut.\n" });
});

test("a round trip is two planned moves", async () => {
  const { plugin, hooks, writes } = await cluster();
  hooks.onEdit = obey;
  expect((await plugin("drill round-trip --yes --reason audit")).code).toBe(0);
  expect(writes().map(({ body }) => (body as Plan).spec)).toEqual([
    { active: "b", epoch: 2, reason: "drill: audit" },
    { active: "a", epoch: 3, reason: "drill: audit" },
  ]);
});

test("a round trip waits to be ready before it returns, and says how to get back if interrupted", async () => {
  const { plugin, hooks, writes } = await cluster();
  hooks.onEdit = (edited: Plan) => {
    const conditions = [condition("Ready", true), condition("FailoverReady", false, "StepsOwed")];
    edited.status = { ...edited.status, active: "b", epoch: 2, move: move(["Protect"]), conditions };
  };
  const { code, err } = await plugin("drill round-trip --yes", { stopAt: /StepsOwed/ });
  expect([code, writes().length]).toEqual([130, 1]);
  expect(err).toContain("kubectl understudy failback orders --to a");
});

test("a round trip does not undo what someone else has forced", async () => {
  const { plugin, hooks, writes } = await cluster();
  hooks.onEdit = (edited: Plan) => {
    obey(edited);
    edited.spec.presumeLost = "a";
  };
  expect([(await plugin("drill round-trip --yes")).code, writes().length]).toEqual([3, 1]);
});

test("a forced move tells how long it took, as writes were down before it", async () => {
  const { plugin, hooks } = await cluster();
  hooks.onEdit = obey;
  expect((await plugin("failover --force --yes")).out).toMatch(/b is serving\. The move took 1\.5s\.\n$/);
  expect((await plugin("history")).out).toMatch(/forced a -> b +2 +completed +outage \+ 2s/);
});

test.for([
  ["its Cluster says so", [side("a"), side("b", false)], "Other"],
  ["only the plan says so", [], "ActiveUnreachable"],
] as const)("--force does not give up the survivor when b serves and dies, and %s", async ([, clusters, reason]) => {
  const conditions = [condition("Ready", false), condition("FailoverReady", false, reason)];
  const onB = { active: "b", epoch: 2 };
  const { plugin, writes } = await cluster({ plans: [plan(onB, { ...onB, conditions })], clusters: [...clusters] });
  const { code, err } = await plugin("failover --force --yes --no-wait");
  expect([code, writes()]).toEqual([4, []]);
  expect(err).toContain("If b is lost, run: kubectl understudy failover orders --to a --force");
  expect((await plugin("failover --force --yes --no-wait --to b")).code).toBe(4);
  expect((await plugin("failover")).out).toContain("If b is lost: kubectl understudy failover orders --to a --force");
});

test("calling off a move that has taken over is said to be a second move", async () => {
  const onB = { active: "b", epoch: 2 };
  const { plugin, store } = await cluster({ plans: [plan(onB, { ...onB, move: move(["Promote", "Redirect"]) })] });
  expect((await plugin("failover --to a --dry-run")).out).toContain("too late to call that move off");
  store.failoverplans = [plan(onB, { ...onB, move: move(["Promote", "Protect"]) })];
  const { out } = await plugin("failover --to a --dry-run");
  expect(out).toContain("The move to b is complete, with some steps still pending");
  expect(out).not.toContain("too late");
});

test("--force does not suggest a planned move when only the plan knows yet that the active side is down", async () => {
  const conditions = [condition("Ready", false), condition("FailoverReady", false, "ActiveUnreachable")];
  const { plugin } = await cluster({ plans: [plan({}, { conditions })] });
  expect(await plugin("failover --force --dry-run")).toMatchObject({
    code: 0,
    out: expect.not.stringContaining("is up"),
  });
});

test.for([
  ["b", "a", 4, /b is serving, so nothing needs forcing\. Once a is back/],
  ["a", "b", 0, /b is not ready, so nothing can move there/],
] as const)(
  "failback --force suggests no move while %s serves and %s is down",
  async ([active, down, code, advice]) => {
    const conditions = [condition("Ready", true, "Serving"), condition("FailoverReady", false, "StandbyUnreachable")];
    const { plugin, writes } = await cluster({
      plans: [plan({ active, epoch: 2 }, { active, epoch: 2, conditions })],
      clusters: [side(active), side(down, false)],
    });
    const result = await plugin("failback --force --yes");
    expect([result.code, writes()]).toEqual([code, []]);
    expect(result.out + result.err).toMatch(advice);
    expect(result.out + result.err).not.toContain("kubectl understudy");
  },
);

test("after a move has timed out, status gives the commands to try again and to stay", async () => {
  const conditions = [condition("Ready", false, "MoveTimedOut"), condition("FailoverReady", true)];
  const { plugin } = await cluster({ plans: [plan({ active: "b", epoch: 2 }, { epoch: 2, conditions })] });
  expect((await plugin("status")).out).toMatch(/To stay: .* --to a\n +To try again: .* --to b\n/);
});

test("the history tells a move that took over from one that did not, and from staying", async () => {
  const ended = { outcome: "superseded", endTime: NOW } as const;
  const history = [
    { ...move(["Promote"], { epoch: 4, kind: "forced", stays: true }), ...ended },
    { ...move(["Promote"], { epoch: 3 }), ...ended },
    { ...move(["Drain"]), ...ended },
  ];
  const { plugin } = await cluster({ plans: [plan({}, { history })] });
  expect((await plugin("history")).out).toMatch(
    /stay on b +4 +superseded.*\n.* 3 +tookOver, superseded.*\n.* 2 +superseded/,
  );
});

test("a round trip does not begin if the plan stopped being ready during the prompt", async () => {
  const { plugin, store } = await cluster();
  const answer = (): string => {
    const unready = plan({}, { conditions: [condition("FailoverReady", false)] });
    store.failoverplans = [{ ...unready, metadata: { ...unready.metadata, resourceVersion: "2" } }];
    return "y";
  };
  const { code } = await plugin("drill round-trip --timeout 20ms", { answer });
  expect([code, store.failoverplans[0]?.spec.active]).toEqual([4, "a"]);
});

test("a round trip does not take a plan out of its dry run", async () => {
  const { plugin, writes } = await cluster({ plans: [plan({ dryRun: true })] });
  expect([(await plugin("drill round-trip --yes --timeout 20ms")).code, writes()]).toEqual([4, []]);
});

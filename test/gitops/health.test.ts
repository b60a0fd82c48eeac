import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { LuaFactory } from "wasmoon";
import type { Cluster } from "../../crds/schema/cluster.ts";
import { type CommonStatus, GROUP } from "../../crds/schema/common.ts";
import { KINDS } from "../../crds/schema/kinds.ts";
import { decideCluster } from "../../operator/decide/cluster/decide.ts";
import { brokerProblem } from "../../operator/decide/cluster/health.ts";
import { buildConditions } from "../../operator/decide/model/conditions.ts";
import type { Decision } from "../../operator/decide/model/decision.ts";
import { Model } from "../failover/model.ts";
import { inRepository } from "../sandbox/repository.ts";

interface Stored {
  kind: string;
  metadata: { generation: number };
  status?: CommonStatus;
}

const { data: scripts } = load(readFileSync(inRepository("docs/examples/gitops/argocd-health.yaml"), "utf8")) as {
  data: Record<string, string>;
};
const lua = new LuaFactory();

function luaLiteral(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "nil";
  const fields = Object.entries(value).map(
    ([key, it]) => (Array.isArray(value) ? "" : `["${key}"] = `) + luaLiteral(it),
  );
  return `{${fields.join(", ")}}`;
}

/** Argo CD gives a script plain tables and no string library, so this one has only `ipairs`. */
async function argoHealth(object: Stored): Promise<{ status: string; message: string }> {
  const engine = await lua.createEngine();
  const script = scripts[`resource.customizations.health.${GROUP}_${object.kind}`];
  const program = `local _ENV = { ipairs = ipairs, obj = ${luaLiteral(object)} }\n${script}`;
  return engine.doString(program).finally(() => engine.global.close());
}

/** The rules of cli-utils' pkg/kstatus/status, which Flux waits by, for a kind that it does not know. */
function kstatus({ metadata, status }: Stored): string {
  if ((status?.observedGeneration ?? metadata.generation) !== metadata.generation) return "InProgress";
  const conditions = status?.conditions ?? [];
  const abnormal = conditions.find((it) => ["Reconciling", "Stalled"].includes(it.type) && it.status === "True");
  if (abnormal) return abnormal.type === "Stalled" ? "Failed" : "InProgress";
  return conditions.some((it) => it.type === "Ready" && it.status !== "True") ? "InProgress" : "Current";
}

function stored(kind: string, decision: Decision<object> | undefined): Stored {
  if (!decision) throw new Error(`No ${kind} was decided.`);
  const conditions = buildConditions(decision.outcome, decision.conditions ?? [], {
    previous: [],
    generation: 2,
    now: new Date(0),
  });
  return { kind, metadata: { generation: 2 }, status: { ...decision.status, observedGeneration: 2, conditions } };
}

function after(kind: string, happen: (model: Model) => void): Stored {
  const model = Model.protecting();
  happen(model);
  model.run(8);
  const { facts, problem, site } = model.a.observe([
    { clusters: [], objects: [{ kind: "ConfigMap", name: "understudy" }] },
  ]);
  const cluster = decideCluster({
    cluster: { metadata: { name: "a" }, spec: {} } as Cluster,
    facts,
    problem: problem ?? brokerProblem({ facts, atMs: 0 }, "a", 0),
    site,
    remotes: [],
    linkedTopics: [],
    newIdentity: "",
    deletingForMs: undefined,
  });
  const { remote, link, plan } = model.decisions;
  return stored(kind, { Cluster: cluster, Remote: remote, ReplicationLink: link, FailoverPlan: plan }[kind]);
}

const replaceA = ({ a }: Model) => a.control.set("identity", { key: "identity", version: 2, value: "b" });

test.each<[string, string, string, string, (model: Model) => void]>([
  ["Cluster", "does not answer", "Progressing", "InProgress", (it) => it.lose(it.a)],
  ["Cluster", "was replaced", "Degraded", "Failed", replaceA],
  ["Remote", "pairs a cluster with itself", "Degraded", "Failed", replaceA],
  ["ReplicationLink", "is paused", "Suspended", "InProgress", (it) => it.editLink({ paused: { reason: "upgrade" } })],
  ["ReplicationLink", "has lost its topic", "Degraded", "Failed", (it) => it.a.topics.delete("orders")],
  ["FailoverPlan", "is moving", "Progressing", "InProgress", (it) => it.intoDrain()],
  ["FailoverPlan", "is a dry run", "Suspended", "InProgress", (it) => it.edit({ dryRun: true })],
  ["FailoverPlan", "timed out", "Degraded", "Failed", (it) => it.intoDrain().skip(300_000)],
  ["FailoverPlan", "has lost only its standby", "Healthy", "Current", (it) => it.lose(it.b)],
])("a %s that %s is %s to Argo CD and %s to Flux", async (kind, _, argo, flux, happen) => {
  const object = after(kind, happen);
  expect(await argoHealth(object)).toEqual({ status: argo, message: object.status?.conditions?.[0]?.message });
  expect(kstatus(object)).toBe(flux);
});

test.each(KINDS.map(({ kind }) => kind))(
  "a ready %s is healthy, but not before its edit has been seen",
  async (kind) => {
    const ready = after(kind, () => {});
    const edited = { ...ready, metadata: { generation: 3 } };
    const created = { ...ready, status: { observedGeneration: -1 } };
    const verdicts = [ready, edited, created].map(async (it) => [(await argoHealth(it)).status, kstatus(it)]);
    expect(await Promise.all(verdicts)).toEqual([
      ["Healthy", "Current"],
      ["Progressing", "InProgress"],
      ["Progressing", "InProgress"],
    ]);
  },
);

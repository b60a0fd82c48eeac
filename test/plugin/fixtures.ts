import type { Cluster } from "../../crds/schema/cluster.ts";
import type { Condition, ObjectMeta } from "../../crds/schema/common.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Move, Plan, StepName } from "../../crds/schema/plan.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import type { Lease } from "../../plugin/model/liveness.ts";
import type { Snapshot } from "../../plugin/model/snapshot.ts";

export const NOW = "2026-03-01T03:00:00Z";
export const NOW_MS = Date.parse(NOW);

export function condition(type: string, holds: boolean, reason = type, message = `${reason}.`): Condition {
  return { type, status: holds ? "True" : "False", reason, message, observedGeneration: 1, lastTransitionTime: NOW };
}

function meta(name: string): ObjectMeta {
  return { name, namespace: "dr", uid: `uid-${name}`, resourceVersion: "1", generation: 1, creationTimestamp: NOW };
}

export const SERVING = [
  condition("Ready", true, "Serving", "a is serving."),
  condition("FailoverReady", true, "ChecksPass", "A planned move to b would work now."),
];

export function plan(spec: Partial<Plan["spec"]> = {}, status: Plan["status"] = {}, name = "orders"): Plan {
  const defaults = { moveTimeout: "5m", fence: "rights", dryRun: false, released: false, adopt: false } as const;
  return {
    metadata: meta(name),
    spec: { ...defaults, links: ["orders-dr"], active: "a", epoch: 1, ...spec },
    status: { observedGeneration: 1, active: "a", epoch: 1, clusters: ["a", "b"], conditions: SERVING, ...status },
  };
}

export function link(spec: Partial<Link["spec"]> = {}, status: Link["status"] = {}, name = "orders-dr"): Link {
  const defaults = { groups: ["*"], replicas: 1, runAt: "source" as const, recoveryPointObjective: "1m", adopt: false };
  return {
    metadata: meta(name),
    spec: { ...defaults, mode: "standby", remote: "a-b", source: "a", topics: ["orders"], ...spec },
    status: {
      ...{ observedGeneration: 1, direction: "a -> b", state: "running", lagRecords: 12, lagSeconds: 1 },
      ...{ dataAtRisk: "12 records (1s)", retentionHeadroom: "6d23h", produceRate: 60, capacity: 900 },
      lastMeasured: { time: NOW, lagRecords: 12, lagSeconds: 1 },
      conditions: [condition("Ready", true), condition("RecoveryPointMet", true)],
      ...status,
    },
  };
}

export function cluster(name: string, answers = true): Cluster {
  const ready = answers ? condition("Ready", true) : condition("Ready", false, "Unreachable", "No answer.");
  return {
    metadata: meta(name),
    spec: { driver: "kafka", endpoints: [`${name}:9093`], adminSecretRef: { name }, region: `region-${name}` },
    status: { observedGeneration: 1, conditions: [ready] },
  };
}

export function remote(spec: Partial<Remote["spec"]> = {}, users = "old"): Remote {
  const direction = (from: string, to: string) => ({ from, to, user: `from-${from}-${users}`, working: true });
  return {
    metadata: meta("a-b"),
    spec: { clusters: ["a", "b"], maxInFlight: 16, compression: "none", rotateEvery: "90d", ...spec },
    status: {
      observedGeneration: 1,
      directions: [direction("a", "b"), direction("b", "a")],
      conditions: [condition("Ready", true, "CredentialsWork")],
    },
  };
}

export function lease(ageMs = 0): Lease {
  const renewTime = new Date(NOW_MS - ageMs).toISOString();
  return { spec: { holderIdentity: "operator-0", leaseDurationSeconds: 15, renewTime } };
}

export function move(names: StepName[], more: Partial<Move> = {}): Move {
  const steps = names.map((name, index) => ({ name, time: new Date(NOW_MS + index * 500).toISOString() }));
  return { epoch: 2, kind: "planned", from: "a", to: "b", startTime: NOW, steps, ...more };
}

export function snapshot(more: Partial<Snapshot> = {}): Snapshot {
  const around = { links: [link()], clusters: [cluster("a"), cluster("b")], remotes: [remote()] };
  return { nowMs: NOW_MS, plans: [plan()], ...around, operator: { state: "running" }, unread: [], ...more };
}

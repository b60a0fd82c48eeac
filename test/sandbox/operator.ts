import { join } from "node:path";
import type { V1Pod } from "@kubernetes/client-node";
import type { Kubernetes } from "./kubernetes.ts";
import type { SandboxNode } from "./node/node.ts";
import { objectsIn } from "./objects.ts";
import { waitFor } from "./process.ts";
import { inRepository } from "./repository.ts";
import { run } from "./run.ts";
import type { Tools } from "./tools.ts";

export const OPERATOR_NAMESPACE = "understudy-system";

/** Installs the real chart, so that its RBAC and its Pod are what the tests exercise. */
export async function installChart(
  dir: string,
  tools: Tools,
  kubernetes: Kubernetes,
  values: object,
  chart = inRepository("charts/understudy"),
): Promise<void> {
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await kubernetes.api.call("POST", "/api/v1/namespaces", { metadata: { name: OPERATOR_NAMESPACE, labels } });
  const helm = [
    join(tools.binDir, "helm"),
    `--kubeconfig=${kubernetes.kubeconfig}`,
    `--namespace=${OPERATOR_NAMESPACE}`,
  ];
  await run([...helm, "install", "understudy", chart, "--values=-"], {
    // A second replica costs a process, and only a test of the handover needs it.
    stdin: JSON.stringify({ replicas: 1, ...values }),
    env: { KUBECACHEDIR: join(dir, "kubernetes/helm-cache") },
  });
}

export async function waitForOperator(kubernetes: Kubernetes, node: SandboxNode): Promise<void> {
  const { list } = objectsIn(kubernetes.api, OPERATOR_NAMESPACE);
  try {
    const outcome = await waitFor(
      "the operator's Pod to be Ready",
      async () => {
        const statuses = (await list<V1Pod>("Pod")).flatMap((pod) => pod.status?.containerStatuses ?? []);
        if (statuses.some(({ ready }) => ready)) return "ready";
        if (statuses.some(({ restartCount }) => restartCount >= 3)) return "The operator keeps crashing.";
        return statuses.find(({ state }) => state?.waiting?.reason === "ErrImagePull")?.state?.waiting?.message;
      },
      180_000,
    );
    if (outcome !== "ready") throw new Error(outcome);
  } catch (error) {
    throw new Error(
      `${(error as Error).message} The end of its log:\n${node.logs(OPERATOR_NAMESPACE, "").slice(-2000)}`,
    );
  }
}

import type { PodOptions } from "../../../../../crds/schema/pod.ts";
import type { Manifest } from "../../../model/decision.ts";
import { REPLICATOR_LABEL } from "../../../model/site-objects.ts";
import type { PairedLink } from "../../model/input.ts";
import { allowedPod, identityLabels } from "./allowed-pod.ts";

export const ACCESS_FILE = "access.json";
export const MOUNT_PATH = "/etc/understudy";
const PORT = 8080;

/** Node lets its heap take half of the limit, and a pod with 10,000 partitions needs that much. */
const REPLICATOR_RESOURCES = { requests: { cpu: "100m", memory: "192Mi" }, limits: { memory: "1Gi" } };
/** V8 would size its young generation by the memory limit, and each of its four helper threads keeps memory of its own. */
export const NODE_OPTIONS = "--max-semi-space-size=4 --v8-pool-size=1";

/** Kubernetes would leave a pod on a dead node for five minutes, in which nothing is copied. */
const DEAD_NODE_TOLERATIONS = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].map((key) => ({
  key,
  operator: "Exists",
  effect: "NoExecute",
  tolerationSeconds: 10,
}));

/** The part of the replicator's container that another program of the image does not share. */
const REPLICATOR = {
  name: "replicator",
  args: [
    "replicator",
    `--access-file=${MOUNT_PATH}/${ACCESS_FILE}`,
    "--listen-host=$(POD_IP)",
    `--listen-port=${PORT}`,
  ],
  ports: [{ name: "http", containerPort: PORT }],
  livenessProbe: { httpGet: { path: "/healthz", port: "http" }, timeoutSeconds: 5, failureThreshold: 6 },
  readinessProbe: { httpGet: { path: "/readyz", port: "http" }, timeoutSeconds: 5 },
};

interface Workload {
  replicas: number;
  program: { name: string; args: string[] };
}

/**
 * The StatefulSet of one direction's pods, which mount the Secret of the same name. A verifier gets the same placement,
 * identity and labels, so that whatever lets the replicators reach the brokers lets it too.
 */
export function statefulSet(
  input: PairedLink,
  name: string,
  annotations: Record<string, string>,
  { replicas, program }: Workload = { replicas: input.link.spec.replicas, program: REPLICATOR },
): Manifest {
  const pod = allowedPod(input);
  const labels = { "app.kubernetes.io/name": "understudy-replicator", [REPLICATOR_LABEL]: name };
  const selector = { matchLabels: labels };
  return {
    kind: "StatefulSet",
    metadata: { name, labels, annotations },
    spec: {
      replicas,
      serviceName: name,
      podManagementPolicy: "Parallel",
      selector,
      template: {
        // A takeover changes `annotations` and so restarts the pods, which need not wait for their Secret's refresh.
        metadata: {
          labels: { ...identityLabels(input), ...pod.labels, ...labels },
          annotations: { ...pod.annotations, ...annotations },
        },
        spec: {
          serviceAccountName: pod.serviceAccountName,
          automountServiceAccountToken: false,
          enableServiceLinks: false,
          imagePullSecrets: input.pods.imagePullSecrets.map((secret) => ({ name: secret })),
          priorityClassName: pod.priorityClassName,
          nodeSelector: pod.nodeSelector,
          tolerations: tolerationsOf(pod),
          topologySpreadConstraints: pod.topologySpreadConstraints?.map((it) => ({ labelSelector: selector, ...it })),
          securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
          containers: [container(input.pods.image, pod, program)],
          volumes: [{ name: "access", secret: { secretName: name } }],
        },
      },
    },
  };
}

/**
 * Kubernetes goes by the first toleration that matches a taint. Those for a dead node come first, so that a bare
 * `operator: Exists` does not keep a pod there for ever.
 */
function tolerationsOf({ tolerations = [] }: PodOptions): object[] {
  const unnamed = DEAD_NODE_TOLERATIONS.filter(({ key }) => !tolerations.some((it) => it.key === key));
  return [...unnamed, ...tolerations];
}

function container(
  image: string,
  { resources = REPLICATOR_RESOURCES }: PodOptions,
  program: Workload["program"],
): object {
  const fromField = (variable: string, fieldPath: string): object => ({
    name: variable,
    valueFrom: { fieldRef: { fieldPath } },
  });
  return {
    ...program,
    image,
    env: [
      fromField("POD_NAME", "metadata.name"),
      fromField("POD_IP", "status.podIP"),
      { name: "NODE_OPTIONS", value: NODE_OPTIONS },
    ],
    resources,
    volumeMounts: [{ name: "access", mountPath: MOUNT_PATH, readOnly: true }],
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  };
}

import type { Connection } from "../../../../../brokers/api/model/connection.ts";
import { digest } from "../../../../../common/json.ts";
import { memoizeByText } from "../../../../../common/memoize.ts";
import { GROUP } from "../../../../../crds/schema/common.ts";
import { keyOf } from "../../../../../kube/paths.ts";
import { secretData } from "../../../../../kube/secrets.ts";
import type { AccessFile } from "../../../../../pod-contract/access-file.ts";
import type { LinkRecord } from "../../../../../pod-contract/link-record.ts";
import { directionLogin, signingKeyOf } from "../../../credentials/logins.ts";
import type { Action, Manifest, ObjectRef } from "../../../model/decision.ts";
import { type Side, sideNamed } from "../../../model/side.ts";
import { isOwnedBy, isUpToDate, objectKey, owned, refOf, type SiteObject } from "../../../model/site-objects.ts";
import type { PairedLink } from "../../model/input.ts";
import { recoveryLoginOf } from "../../rights/replicator.ts";

const MOUNT_PATH = "/etc/understudy";
const ACCESS_FILE = "access.json";
const PORT = 8080;
const INSTALL_ANNOTATION = `${GROUP}/install`;

export const REPLICATOR_RESOURCES = { requests: { cpu: "100m", memory: "192Mi" }, limits: { memory: "512Mi" } };
/** V8 would size its young generation by the memory limit. */
export const NODE_OPTIONS = "--max-semi-space-size=6";

/**
 * The name of the StatefulSet and its Secret. Each direction has its own, so a reversal starts new pods with a new
 * Secret and need not wait for a kubelet to refresh one.
 */
function podsName({ link }: PairedLink, from: string): string {
  return podsNamesOf(keyOf(link))(from);
}

const podsNamesOf = memoizeByText((link) =>
  memoizeByText((from) => {
    const readable = `${link.split("/")[1]}-from-${from}`.replace(/[.:]/g, "-").slice(0, 44).replace(/-+$/, "");
    return `${readable}-${digest([link, from], 6)}`;
  }),
);

export function podObjects(input: PairedLink): ObjectRef[] {
  return input.pair.flatMap(({ name }) =>
    (["StatefulSet", "Secret"] as const).map((kind) => ({ kind, name: podsName(input, name) })),
  );
}

export function podsSide({ link, pair }: PairedLink, { flow }: LinkRecord): Side {
  return sideNamed(pair, link.spec.runAt === "source" ? flow.from : flow.to);
}

/** Where a person should look when the pods do not report. */
export function describePods(input: PairedLink, record: LinkRecord): string {
  return `StatefulSet ${podsName(input, record.flow.from)} at the site of ${podsSide(input, record).name}`;
}

/** Applies the Secret and the StatefulSet of the flow's pods, where the site has been read and they differ. */
export function startPods(input: PairedLink, record: LinkRecord): Action[] {
  const { name: on, site } = podsSide(input, record);
  const access = accessFile(input, record);
  if (!access) return [];
  const name = podsName(input, record.flow.from);
  const annotations = { [INSTALL_ANNOTATION]: input.install.id };
  const manifests: Manifest[] = [
    { kind: "Secret", metadata: { name, annotations }, data: secretData(ACCESS_FILE, access) },
    statefulSet(
      input,
      name,
      annotations,
      [access.source, access.target].some(({ login }) => login.podIdentity),
    ),
  ];
  return manifests
    .map((manifest) => owned(ownerOf(input), manifest))
    .filter((manifest) => {
      const object = site.value?.objects.get(objectKey(refOf(manifest)));
      return object !== undefined && !isUpToDate(object, manifest);
    })
    .map((manifest) => ({ do: "apply", on, manifest }));
}

/**
 * Deletes the link's pods at both sites, except those that the flow of `record` uses. With no record, it deletes all.
 */
export function stopPods(
  input: PairedLink,
  record: LinkRecord | undefined,
  only: (found: SiteObject) => boolean = () => true,
): Action[] {
  const home = record && podsSide(input, record);
  return input.pair.flatMap((side) =>
    podObjects(input).flatMap((object): Action[] => {
      const found = side.site.value?.objects.get(objectKey(object));
      if (!found || !isOwnedBy(ownerOf(input), found) || !only(found)) return [];
      if (home && object.name === podsName(input, record.flow.from)) {
        // Both clusters may share one site, and then show the same object. Only another object than the one in use is
        // deleted.
        const inUse = home.site.value?.objects.get(objectKey(object));
        if (!inUse || inUse.metadata.uid === found.metadata.uid) return [];
      }
      return [{ do: "delete", on: side.name, object }];
    }),
  );
}

/** Deletes the pods that this install started. Two installs may share a site, and the other's must stay. */
export function stopOwnPods(input: PairedLink): Action[] {
  return stopPods(input, undefined, ({ metadata }) => metadata.annotations?.[INSTALL_ANNOTATION] === input.install.id);
}

function ownerOf({ link }: PairedLink): string {
  return `ReplicationLink/${keyOf(link)}`;
}

function accessFile(input: PairedLink, record: LinkRecord): AccessFile | undefined {
  const { from, to } = record.flow;
  const connection = (on: string): Connection | undefined => {
    const { broker } = sideNamed(input.pair, on);
    const login = directionLogin(input.credentials, from, on);
    return broker && login && { ...broker.connection, login };
  };
  const [source, target] = [connection(from), connection(to)];
  const link = keyOf(input.link);
  const key = signingKeyOf(input.credentials, link);
  if (!source || !target || !key) return undefined;
  return { format: 1, link, from, source, target, signingKey: key.secret, recovery: recoveryLoginOf(input, record) };
}

function statefulSet(
  { link, pods }: PairedLink,
  name: string,
  annotations: Record<string, string>,
  needsIdentity: boolean,
): Manifest {
  const { replicas, pod } = link.spec;
  const labels = { "app.kubernetes.io/name": "understudy-replicator", [`${GROUP}/replicator`]: name };
  const fromField = (variable: string, fieldPath: string): object => ({
    name: variable,
    valueFrom: { fieldRef: { fieldPath } },
  });
  const container = {
    name: "replicator",
    image: pods.image,
    args: [
      "replicator",
      `--access-file=${MOUNT_PATH}/${ACCESS_FILE}`,
      "--listen-host=$(POD_IP)",
      `--listen-port=${PORT}`,
    ],
    env: [
      fromField("POD_NAME", "metadata.name"),
      fromField("POD_IP", "status.podIP"),
      { name: "NODE_OPTIONS", value: NODE_OPTIONS },
    ],
    ports: [{ name: "http", containerPort: PORT }],
    livenessProbe: { httpGet: { path: "/healthz", port: "http" }, timeoutSeconds: 5, failureThreshold: 6 },
    readinessProbe: { httpGet: { path: "/readyz", port: "http" }, timeoutSeconds: 5 },
    resources: pod?.resources ?? REPLICATOR_RESOURCES,
    volumeMounts: [{ name: "access", mountPath: MOUNT_PATH, readOnly: true }],
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  };
  return {
    kind: "StatefulSet",
    metadata: { name, labels, annotations },
    spec: {
      replicas,
      serviceName: name,
      podManagementPolicy: "Parallel",
      selector: { matchLabels: labels },
      template: {
        // A takeover restarts the pods, so that they need not wait for a kubelet to refresh their Secret.
        metadata: { labels, annotations },
        spec: {
          // A Cluster can use a pod identity only in a namespace that the chart trusts with one, so this is safe.
          serviceAccountName: needsIdentity ? pod?.serviceAccountName : undefined,
          automountServiceAccountToken: false,
          enableServiceLinks: false,
          imagePullSecrets: pods.imagePullSecrets.map((secret) => ({ name: secret })),
          nodeSelector: pod?.nodeSelector,
          tolerations: pod?.tolerations,
          securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
          containers: [container],
          volumes: [{ name: "access", secret: { secretName: name } }],
        },
      },
    },
  };
}

import { GROUP, VERSION } from "../crds/schema/common.ts";
import { KINDS } from "../crds/schema/kinds.ts";

const API_VERSIONS: Record<string, string> = {
  Deployment: "apps/v1",
  StatefulSet: "apps/v1",
  DNSEndpoint: "externaldns.k8s.io/v1alpha1",
  Lease: "coordination.k8s.io/v1",
  ...Object.fromEntries(KINDS.map(({ kind }) => [kind, `${GROUP}/${VERSION}`])),
};

export function apiVersionOf(kind: string): string {
  return API_VERSIONS[kind] ?? "v1";
}

/** Empty for the core group. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.lastIndexOf("/")));
}

/** Escapes one segment of a path. `.` and `..` are refused, because a URL resolves them even when they are escaped. */
function segment(text: string): string {
  if (/^\.{0,2}$/.test(text)) throw new Error(`"${text}" cannot be part of a path.`);
  return encodeURIComponent(text);
}

export function rootOf(apiVersion: string): string {
  const group = groupOf(apiVersion);
  return group
    ? `/apis/${segment(group)}/${segment(apiVersion.slice(group.length + 1))}`
    : `/api/${segment(apiVersion)}`;
}

export function pathIn(apiVersion: string, plural: string, namespace: string | undefined, name?: string): string {
  const scope = namespace ? `/namespaces/${segment(namespace)}` : "";
  return `${rootOf(apiVersion)}${scope}/${segment(plural)}${name ? `/${segment(name)}` : ""}`;
}

/** The path of a kind that is built into the operator, whose plural is its name and an "s". Others need `pathIn`. */
export function pathOf(kind: string, namespace: string | undefined, name?: string): string {
  return pathIn(apiVersionOf(kind), `${kind.toLowerCase()}s`, namespace, name);
}

export function withLabels(collection: string, selector: string): string {
  return `${collection}?labelSelector=${encodeURIComponent(selector)}`;
}

/** A resource's key: `namespace/name`. */
export function keyOf({ metadata }: { metadata: { namespace: string; name: string } }): string {
  return `${metadata.namespace}/${metadata.name}`;
}

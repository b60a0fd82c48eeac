// What each kind of write makes of an object.
import { commonStatus } from "../../crds/schema/common.ts";
import { KINDS } from "../../crds/schema/kinds.ts";
import { KubeError } from "../../kube/errors.ts";
import type { Draft, Stored } from "./store.ts";

const STATUS_SCHEMAS = new Map(KINDS.map(({ plural, status }) => [plural, commonStatus.extend(status.shape)]));

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A JSON merge patch (RFC 7386). */
export function merged<T>(before: T, patch: unknown): T {
  if (!isObject(patch)) return patch as T;
  const result: Record<string, unknown> = isObject(before) ? { ...before } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result as T;
}

/** A server-side apply by the only manager of the fields that it names. */
export function applied(before: Stored | undefined, draft: Draft): Draft {
  return { ...draft, status: before?.status, metadata: { finalizers: before?.metadata.finalizers, ...draft.metadata } };
}

/** As a CRD's schema does, this drops the fields that it does not know, and refuses a status that breaks it. */
export function withStatus(plural: string, before: Stored, status: unknown): Draft {
  const parsed = STATUS_SCHEMAS.get(plural)?.safeParse(status);
  if (parsed?.error) throw new KubeError(422, `The status is invalid: ${parsed.error.message}`);
  return { ...before, status: parsed?.data ?? (status as object) };
}

import { dump } from "js-yaml";
import type { Resource } from "../../crds/schema/common.ts";
import { hasStatus } from "../../kube/errors.ts";
import { Failure } from "../cli/exit.ts";
import { isWatched } from "../model/resources.ts";
import type { Kinds, UnderstudyKind } from "./api.ts";
import { commandLine, type Session } from "./session.ts";

const ATTEMPTS = 8;

export interface Patch {
  metadata?: object;
  spec?: object;
}

/**
 * Patches the resource only if it is still the one that the user was shown. The patch carries the resourceVersion, which
 * the operator's status writes change too. So after a conflict the patch is tried again, provided that the spec is
 * unchanged and `stillRight` accepts the new status.
 */
export async function edit<K extends UnderstudyKind>(
  session: Session,
  kind: K,
  shown: Kinds[K],
  patch: Patch,
  options: { dryRun?: boolean; stillRight?: (now: Kinds[K]) => boolean; evenIfWatched?: boolean } = {},
): Promise<Kinds[K]> {
  if (!options.evenIfWatched) refuseIfWatched(session, kind, shown);
  const { api } = session;
  const { dryRun, stillRight = () => true } = options;
  const { name, uid, generation } = shown.metadata;
  let { resourceVersion } = shown.metadata;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    try {
      const guarded = { ...patch, metadata: { ...patch.metadata, resourceVersion } };
      return await api.merge(kind, shown.metadata, guarded, dryRun);
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
    const now = await api.get(kind, shown.metadata);
    if (now?.metadata.uid !== uid || now.metadata.generation !== generation || !stillRight(now)) break;
    resourceVersion = now.metadata.resourceVersion;
  }
  throw new Failure("refused", `${kind} ${name} changed meanwhile, so it was not edited. Look again, and retry.`);
}

/** An edit of a resource that this install only watches would do nothing until a takeover, and then act unexpectedly. */
export function refuseIfWatched(session: Session, kind: UnderstudyKind, resource: Resource): void {
  if (!isWatched(resource)) return;
  const cure = `Use the install that is or, if that is lost, first run: ${commandLine(session, "takeover")}`;
  throw new Failure("refused", `This install is not in charge of ${kind} ${resource.metadata.name}. ${cure}`);
}

/** A merge patch of a spec as YAML, for the user to copy into the manifest in Git. */
export function manifestLines(spec: object): string[] {
  const entries = Object.entries(spec);
  const kept = Object.fromEntries(entries.filter(([, value]) => value !== null));
  const removed = entries.filter(([, value]) => value === null).map(([field]) => `  # remove ${field}`);
  return [...dump({ spec: kept }, { lineWidth: -1 }).trimEnd().split("\n"), ...removed].map((line) => `  ${line}`);
}

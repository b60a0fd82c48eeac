import { formatDuration } from "../../common/duration.ts";
import type { Known } from "../../common/known.ts";
import type { Resource } from "../../crds/schema/common.ts";
import type { Link } from "../../crds/schema/link.ts";
import { isObserved } from "./resources.ts";

/** The operator renews even an idle link's figures every minute. */
const FIGURES_LAST_MS = 120_000;

export interface Lease {
  spec?: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

export interface Liveness {
  state: "running" | "stopped" | "unknown";
  message?: string;
}

/**
 * Whether the operator is running. A status outlives the operator that wrote it, so it is believed only with a sign of
 * life: a fresh Lease or, for a user who may not read the Lease, fresh figures on a link.
 */
export function livenessOf(leases: Known<Lease[]>, links: Link[], nowMs: number): Liveness {
  if (leases.value?.length) {
    // A Lease that was never renewed counts as very old.
    const ageOf = ({ spec }: Lease): number => nowMs - (spec?.renewTime ? Date.parse(spec.renewTime) : 0);
    // Twice the Lease's duration is allowed, for a change of leader and for an operator whose clock is behind.
    const isHeld = (it: Lease): boolean =>
      Boolean(it.spec?.holderIdentity) && ageOf(it) <= 2000 * (it.spec?.leaseDurationSeconds ?? 15);
    if (leases.value.some(isHeld)) return { state: "running" };
    const age = formatDuration(Math.min(...leases.value.map(ageOf)));
    return { state: "stopped", message: `The operator is not running: it last held its Lease ${age} ago.` };
  }
  if (links.some((link) => (figuresAgeMs(link, nowMs) ?? Infinity) <= FIGURES_LAST_MS)) return { state: "running" };
  const why = leases.unknown ?? "It has no Lease";
  return { state: "unknown", message: `The operator may not be running. ${why}, and no link has fresh figures.` };
}

/** Why one resource's status is out of date, even if the operator is running. Undefined if it is current. */
export function staleness(kind: string, resource: Resource, nowMs: number): string | undefined {
  const { name, generation } = resource.metadata;
  if (!isObserved(resource)) return `The operator has not yet seen generation ${generation} of ${kind} ${name}.`;
  const ageMs = kind === "ReplicationLink" ? figuresAgeMs(resource as Link, nowMs) : undefined;
  if (ageMs === undefined || ageMs <= FIGURES_LAST_MS) return undefined;
  return `The figures of ${kind} ${name} are ${formatDuration(ageMs)} old.`;
}

function figuresAgeMs({ status }: Link, nowMs: number): number | undefined {
  if (status?.lagRecords === undefined || !status.lastMeasured) return undefined;
  return nowMs - Date.parse(status.lastMeasured.time);
}

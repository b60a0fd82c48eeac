import { GROUP } from "../../../../crds/schema/common.ts";
import { type Outcome, stalled, waiting } from "../../model/conditions.ts";
import type { Manifest } from "../../model/decision.ts";
import type { Side } from "../../model/side.ts";
import { ownerOfObject, type SiteObject } from "../../model/site-objects.ts";
import { type PlanView, servingSide } from "../view.ts";
import { certificateObjection, endpointThroughAlias, portOf } from "./reach.ts";

export const ADOPTED_ANNOTATION = `${GROUP}/adopted-from`;

/** What the Service does that a DNS alias could not, with the cure, as the end of a sentence about the Service. */
function obstacle(service: SiteObject, serving: Side): string | undefined {
  const { type, clusterIP, externalIPs = [], ports = [] } = service.spec ?? {};
  const controller = ownerOfObject(service) ?? service.metadata.ownerReferences?.find((it) => it.controller)?.kind;
  if (controller) return `belongs to ${controller}, which would put it back. Choose another alias name.`;
  if (clusterIP === "None") return "is headless, and its pods would lose their names. Choose another alias name.";
  if (type === "LoadBalancer" || type === "NodePort" || externalIPs.length > 0)
    return "has an outside address, which it would lose. Move that to a Service of its own.";
  const stray = ports.find(({ port }) => port !== portOf(serving));
  const cure = "Remove that port, or give the Cluster an endpoint on it.";
  return (
    stray &&
    `has port ${stray.port} and ${serving.name} listens on ${portOf(serving)}. An alias cannot change a port. ${cure}`
  );
}

/** Why making this Service the alias, as `alias.adopt` asks, would break its clients. */
export function adoptionObjection(view: PlanView, side: Side, service: SiteObject): Outcome | undefined {
  const serving = servingSide(view);
  const why = obstacle(service, serving);
  if (why) return stalled("CannotAdopt", `Service ${view.plan.spec.alias?.name} at the site of ${side.name} ${why}`);
  // Only the broker can tell which names it advertises.
  if (serving.problem) return waiting("ActiveUnreachable", serving.problem.message);
  if (side.problem) return waiting("StandbyUnreachable", side.problem.message);
  const objection = endpointThroughAlias(view) ?? certificateObjection(view, serving, [side]);
  return objection?.reason === "AliasNotCovered" ? { ...objection, state: "stalled" } : objection;
}

/**
 * The one write that saves the Service's old spec in an annotation and makes the Service the alias. The write fails if
 * the Service has changed since it was checked. It is a merge patch, because a server-side apply cannot remove a
 * selector that another field manager set.
 */
export function adoptionPatch({ metadata, spec }: SiteObject, alias: Manifest): Manifest {
  // The cluster IPs are given up, so whoever puts the old spec back must be free to take new ones.
  const before = JSON.stringify({ ...spec, clusterIP: undefined, clusterIPs: undefined });
  const annotations = { ...alias.metadata.annotations, [ADOPTED_ANNOTATION]: before };
  return {
    ...alias,
    metadata: { ...alias.metadata, annotations, resourceVersion: metadata.resourceVersion },
    spec: { ...alias.spec, selector: null, clusterIP: null, clusterIPs: null, ipFamilies: null, ipFamilyPolicy: null },
  };
}

import { isIP } from "node:net";
import { unique } from "../../../../common/collections.ts";
import { memoizeByText } from "../../../../common/memoize.ts";
import type { Action, Manifest, ObjectRef } from "../../model/decision.ts";
import type { Side } from "../../model/side.ts";
import { isOwnedBy, isUpToDate, objectKey, owned, refOf, type SiteObject } from "../../model/site-objects.ts";
import { type PlanView, servingSide, standbySide } from "../view.ts";
import { ownerOf } from "./alias.ts";
import { answersFor } from "./dns-answers.ts";
import { claimedDnsName } from "./dns-claim.ts";
import { alternateName, freshHours, hourOf, proofOf, publisherName, targetOf } from "./dns-names.ts";

/*
 * The alias as a DNS record, which ExternalDNS makes from a DNSEndpoint. The standby's site publishes it, because that
 * is the site which a disaster leaves. A lost site then has no DNSEndpoint with which to point the name back at itself.
 * After a move the new standby takes the publishing over, and the serving site gives it up once that is seen to work.
 */

/** The lowest that Cloudflare accepts on most of its plans. */
const TTL_SECONDS = 60;

/** The name of the DNSEndpoint that the plan should have, if any. */
export function dnsEndpointName(view: PlanView): string | undefined {
  return claimedDnsName(view) && view.plan.spec.alias?.name;
}

export const dnsEndpointRef = (name: string): ObjectRef => ({ kind: "DNSEndpoint", name });

/** The DNSEndpoints to read at each site: the one that the plan should have, and those that it has had. */
export function dnsObjects(view: PlanView): ObjectRef[] {
  return unique([dnsEndpointName(view) ?? [], view.record.dnsEndpoints ?? []].flat()).map(dnsEndpointRef);
}

/** The names of the DNSEndpoints that the plan has published, and should no longer have. */
export function formerDnsEndpoints(view: PlanView): string[] {
  return (view.record.dnsEndpoints ?? []).filter((name) => name !== dnsEndpointName(view));
}

/** A DNSEndpoint is remembered from when it is seen at a site until it is seen to be at neither. */
export function dnsEndpointsToRemember(view: PlanView): string[] | undefined {
  const mayExist = (name: string, side: Side): boolean => {
    const object = dnsEndpointAt(side, name);
    if (object) return isOwnedBy(ownerOf(view.plan), object);
    return object === undefined && view.record.dnsEndpoints?.includes(name) === true;
  };
  const names = dnsObjects(view).flatMap(({ name }) => (view.pair.some((side) => mayExist(name, side)) ? [name] : []));
  return names.length > 0 ? names.sort() : undefined;
}

/** The manifest is cached, since it is the same from one decision to the next and is costly to hash. */
const manifestOf = memoizeByText((json): Manifest => {
  const { owner, name, endpoints } = JSON.parse(json) as { owner: string; name: string; endpoints: object[] };
  return owned(owner, { kind: "DNSEndpoint", metadata: { name }, spec: { endpoints } });
});

function manifestAt(view: PlanView, site: Side, dnsName: string, hour = hourOf(view)): Manifest {
  const targets = new Map([[dnsName, targetOf(servingSide(view))]]);
  for (const side of view.pair) targets.set(alternateName(dnsName, side.name), targetOf(side));
  // While both sites publish, they must not overwrite each other's proof.
  if (site === standbySide(view)) targets.set(publisherName(dnsName), proofOf(site, hour));
  const endpoints = [...targets].flatMap(([name, target]) => {
    // A Cluster that is reached by its alternate name already has that record.
    if (!target || target === name) return [];
    const recordType = { 4: "A", 6: "AAAA" }[isIP(target)] ?? "CNAME";
    return [{ dnsName: name, recordType, recordTTL: TTL_SECONDS, targets: [target] }];
  });
  const name = view.plan.spec.alias?.name ?? dnsName;
  return manifestOf(JSON.stringify({ owner: ownerOf(view.plan), name, endpoints }));
}

/** A site's DNSEndpoint: null if there is none, and undefined if that is not known. */
export function dnsEndpointAt({ site }: Side, name: string | undefined): SiteObject | null | undefined {
  return name === undefined ? undefined : site.value?.objects.get(objectKey(dnsEndpointRef(name)));
}

export function isPublishedAt(view: PlanView, side: Side, dnsName: string): boolean {
  const object = dnsEndpointAt(side, dnsEndpointName(view));
  return freshHours(view).some((hour) => isUpToDate(object, manifestAt(view, side, dnsName, hour)));
}

/** Whether the standby's ExternalDNS has lately shown that it can change the records, so that a move needs no other. */
export function isHandedOver(view: PlanView, dnsName: string): boolean {
  const standby = standbySide(view);
  const answers = answersFor(view, publisherName(dnsName)).value ?? [];
  return isPublishedAt(view, standby, dnsName) && freshHours(view).some((it) => answers.includes(proofOf(standby, it)));
}

/** The changes to one site's DNSEndpoints. One that was left would keep pointing the name at the side that served then. */
export function dnsActions(view: PlanView, side: Side): Action[] {
  const deletions = formerDnsEndpoints(view).flatMap((name): Action[] => {
    const object = dnsEndpointAt(side, name);
    const isOurs = object && isOwnedBy(ownerOf(view.plan), object);
    return isOurs ? [{ do: "delete", on: side.name, object: dnsEndpointRef(name) }] : [];
  });
  return [...deletions, ...publishAt(view, side)];
}

function publishAt(view: PlanView, side: Side): Action[] {
  const dnsName = claimedDnsName(view);
  const object = dnsEndpointAt(side, dnsEndpointName(view));
  if (!dnsName || object === undefined || (object && !isOwnedBy(ownerOf(view.plan), object))) return [];
  const manifest = manifestAt(view, side, dnsName);
  if (side === servingSide(view)) {
    if (isHandedOver(view, dnsName)) return object ? [{ do: "delete", on: side.name, object: refOf(manifest) }] : [];
    // A move may have been forced before this site had published anything.
    if (!object && view.record.move?.to !== side.name) return [];
  }
  return isUpToDate(object, manifest) ? [] : [{ do: "apply", on: side.name, manifest }];
}

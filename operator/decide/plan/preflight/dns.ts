import { isIP } from "node:net";
import { stalled, waiting } from "../../model/conditions.ts";
import { isOwnedBy, objectKey } from "../../model/site-objects.ts";
import { ownerOf } from "../alias/alias.ts";
import {
  dnsEndpointAt,
  dnsEndpointName,
  dnsEndpointRef,
  formerDnsEndpoints,
  isHandedOver,
  isPublishedAt,
} from "../alias/dns.ts";
import { answersFor, misdirection } from "../alias/dns-answers.ts";
import { dnsRefusal } from "../alias/dns-claim.ts";
import { publisherName, targetOf } from "../alias/dns-names.ts";
import { dnsNameOf } from "../alias/reach.ts";
import { type PlanView, servingSide, standbySide } from "../view.ts";
import { allOf, type Check, firstObjection } from "./check.ts";

const RULE = "{apiGroups: [externaldns.k8s.io], resources: [dnsendpoints], verbs: [get, create, patch, delete]}";

/** Both sites are checked, since each publishes the records while its side is the standby. */
const dnsEndpointIsUsable: Check = (view) =>
  firstObjection(view.pair, (side) => {
    const name = dnsEndpointName(view);
    const at = `DNSEndpoint ${name} at the site of ${side.name}`;
    if (name && side.site.value?.unusable?.has(objectKey(dnsEndpointRef(name))))
      return waiting("DnsNotPublished", `${at} cannot be read. Give the operator the rule ${RULE} there.`);
    const object = dnsEndpointAt(side, name);
    if (!object || isOwnedBy(ownerOf(view.plan), object)) return undefined;
    return stalled("AliasTaken", `${at} is not this plan's. Choose another alias name, or delete it.`);
  });

const standbyPublishes: Check = (view) => {
  const dnsName = dnsNameOf(view.plan);
  if (!dnsName) return undefined;
  const [serving, standby] = [servingSide(view), standbySide(view)];
  const at = `at the site of ${standby.name}`;
  if (!isPublishedAt(view, standby, dnsName))
    return waiting("DnsNotPublished", `The DNSEndpoint ${at} is not written yet. It needs ExternalDNS's CRD there.`);
  const cure = `If that lasts, check that ExternalDNS ${at} has --source=crd and owns the record, and that both sites' have --policy=upsert-only and one --txt-owner-id.`;
  const instead = misdirection(view, dnsName, serving);
  if (instead)
    return waiting("DnsNotResolving", `${dnsName} should resolve to ${serving.name}, and ${instead}. ${cure}`);
  if (isHandedOver(view, dnsName)) return undefined;
  const proof = `${publisherName(dnsName)} has not been written by the site of ${standby.name} in the last hour`;
  return waiting("DnsNotResolving", `${proof}, so that site may be unable to switch ${dnsName}. ${cure}`);
};

const IN_CLUSTER_HOST = /^[^.:]+$|\.svc$|\.cluster\.local$/;

const targetsAreOutside: Check = (view) =>
  firstObjection(view.pair, (side) => {
    const [dnsName, target] = [dnsNameOf(view.plan), targetOf(side)];
    if (!dnsName || !target || !IN_CLUSTER_HOST.test(target)) return undefined;
    const message = `${dnsName} would point at ${target}, which resolves only inside Kubernetes. Give Cluster ${side.name} a first endpoint that outside clients can reach.`;
    return stalled("DnsNotResolving", message);
  });

/** A CNAME can be right and yet lead nowhere. */
const namesHaveAddresses: Check = (view) => {
  const dnsName = dnsNameOf(view.plan);
  if (!dnsName) return undefined;
  const hasAddress = (name: string): boolean => [name, ...(answersFor(view, name).value ?? [])].some((it) => isIP(it));
  const dead = [dnsName, targetOf(standbySide(view)) ?? []].flat().find((name) => !hasAddress(name));
  if (!dead) return undefined;
  const cure = "Each Cluster's first endpoint must be a full name that outside clients can resolve.";
  return waiting("DnsNotResolving", `No address is known for ${dead}. ${cure}`);
};

/** Passes if the plan has no DNS name, or if the standby's site alone could switch it. */
export const dnsNameWouldFollow: Check = allOf(
  dnsRefusal,
  targetsAreOutside,
  dnsEndpointIsUsable,
  standbyPublishes,
  namesHaveAddresses,
);

export function leftDnsCaveats(view: PlanView): string[] {
  return formerDnsEndpoints(view).map(
    (name) =>
      `DNSEndpoint ${name} may be left at a site, where it would undo changes to its records. The operator deletes it once it has the rule ${RULE} at both.`,
  );
}

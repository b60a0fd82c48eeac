import { isIP } from "node:net";
import { withoutBrackets } from "../../../../brokers/net/allowlist.ts";
import { unique } from "../../../../common/collections.ts";
import { listed } from "../../../../common/text.ts";
import { type Outcome, stalled, waiting } from "../../model/conditions.ts";
import type { Side } from "../../model/side.ts";
import { type PlanView, servingSide, standbySide } from "../view.ts";

/** What a Service can point at. The API server refuses capitals in an ExternalName. */
export function hostOf({ broker }: Side): string | undefined {
  return broker?.addresses.endpoints[0]?.host.toLowerCase();
}

export function portOf({ broker }: Side): number | undefined {
  return broker?.addresses.endpoints[0]?.port;
}

/** An ExternalName is a DNS alias, so it cannot stand for an address. */
export function hasServices({ plan, pair }: PlanView): boolean {
  return plan.spec.alias !== undefined && pair.every((side) => !isIP(withoutBrackets(hostOf(side) ?? "")));
}

/** The ways in which a client at this site can write the Service's name. */
function hostNamesAt(view: PlanView, { site }: Side): string[] {
  const { alias } = view.plan.spec;
  if (!alias || !hasServices(view)) return [];
  if (alias.hostNames || !site.value) return alias.hostNames ?? [];
  const qualified = `${alias.name}.${site.value.namespace}`;
  return [alias.name, qualified, `${qualified}.svc`, `${qualified}.svc.cluster.local`];
}

export function aliasHostNames(view: PlanView): string[] {
  return unique(view.pair.flatMap((side) => hostNamesAt(view, side)));
}

/** Undefined until it has been tried. */
function covers({ facts, broker }: Side, name: string): boolean | undefined {
  return broker?.connection.tls.disabled || facts?.hostNames?.get(name);
}

/** Clients can only be using a name that works today. If none does, they need any one. */
function missingNames(view: PlanView, cluster: Side, names: string[]): string[] {
  const inUse = view.plan.spec.alias?.hostNames ?? names.filter((name) => covers(servingSide(view), name));
  if (inUse.length > 0) return inUse.filter((name) => !covers(cluster, name));
  return names.some((name) => covers(cluster, name)) ? [] : names.slice(0, 1);
}

/** Why clients that use the Service at these sites would refuse `cluster`. */
export function certificateObjection(view: PlanView, cluster: Side, sites: Side[]): Outcome | undefined {
  const bySite = sites.map((site) => hostNamesAt(view, site));
  if (bySite.flat().some((name) => [cluster, servingSide(view)].some((side) => covers(side, name) === undefined)))
    return waiting("CheckingCertificate", `Checking the alias against the certificate of ${cluster.name}.`);
  const missing = unique(bySite.flatMap((names) => missingNames(view, cluster, names)));
  if (missing.length === 0) return undefined;
  const cure = "Add that to it, or list the names that clients verify in alias.hostNames.";
  return waiting("AliasNotCovered", `The certificate of ${cluster.name} does not cover ${listed(missing)}. ${cure}`);
}

function standbyObjection(view: PlanView): Outcome | undefined {
  if (!hasServices(view)) return undefined;
  const [serving, standby] = [servingSide(view), standbySide(view)];
  if (portOf(serving) === portOf(standby)) return certificateObjection(view, standby, view.pair);
  const ports = `${serving.name} listens on ${portOf(serving)} and ${standby.name} on ${portOf(standby)}`;
  return waiting("AliasPortDiffers", `${ports}, and the alias cannot change a port. Give both the same one.`);
}

/** Otherwise they may all be reading the ConfigMap. */
function clientsUseService({ plan: { spec } }: PlanView): boolean {
  return Boolean(spec.alias?.adopt || spec.alias?.hostNames?.length);
}

export function aliasReachesStandby(view: PlanView): Outcome | undefined {
  return clientsUseService(view) ? standbyObjection(view) : undefined;
}

export function aliasCaveats(view: PlanView): string[] {
  const objection = standbyObjection(view);
  if (!objection || objection.reason === "CheckingCertificate") return [];
  return [`Only clients that read the alias's ConfigMap would follow, not those of its Service: ${objection.message}`];
}

/** The operator and the replicators would follow the alias too, and take one cluster for the other. */
export function endpointThroughAlias({ plan, pair }: PlanView): Outcome | undefined {
  const alias = plan.spec.alias?.name;
  const namespaces = pair.flatMap(({ site }) => site.value?.namespace ?? []);
  const isAlias = (host: string): boolean =>
    host === alias || namespaces.some((it) => `${host}.`.startsWith(`${alias}.${it}.`));
  const side = pair.find(({ broker, facts }) => {
    const { endpoints = [], others = [] } = broker?.addresses ?? {};
    const hosts = [...[...endpoints, ...others].map(({ host }) => host), ...(facts?.info.advertisedHosts ?? [])];
    return hosts.some((host) => isAlias(host.toLowerCase()));
  });
  const cure = "Give it an address of its own, in its endpoints and in what its brokers advertise.";
  return side && stalled("EndpointIsAlias", `Cluster ${side.name} is reached through the alias, which moves. ${cure}`);
}

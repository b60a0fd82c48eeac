import { refusalOf } from "../../brokers/allowlist.ts";
import type { Allowlist, Login } from "../../brokers/broker.ts";
import { driverNamed } from "../../brokers/drivers.ts";
import type { Known } from "../../common/known.ts";
import { messageOf } from "../../common/text.ts";
import type { Cluster } from "../../crds/schema/cluster.ts";
import { type Outcome, stalled, waiting } from "../kube/conditions.ts";
import { type Secret, secretValue } from "../kube/secrets.ts";
import type { Side } from "../side.ts";
import { PEM_CURE, parseCertificate } from "./certificate.ts";
import { podIdentity, readLogin } from "./login.ts";

export type SecretLookup = (name: string) => Secret | undefined;

/** `login` is present exactly when there is no `problem`. */
export interface BrokerAccess {
  broker?: Side["broker"];
  login?: Login;
  problem?: Outcome;
}

/** How to reach a Cluster's broker, from its spec and Secrets. */
export function brokerAccess(
  { spec, metadata }: Cluster,
  secrets: SecretLookup,
  allowlist: Allowlist,
  podIdentityNamespaces: readonly string[] = [],
): BrokerAccess {
  const caRef = spec.tls?.caSecretRef;
  const ca = caRef && secretValue(secrets(caRef.name), caRef.name, caRef.key);
  const blocks: Record<string, unknown> = spec;
  const tls = { disabled: spec.tls?.disabled ?? false, ca: ca?.value };
  const limits = allowlist.hosts.length + allowlist.ports.length > 0 && { allowlist };
  const connection = {
    driver: spec.driver,
    endpoints: spec.endpoints ?? [],
    tls,
    settings: blocks[spec.driver],
    ...limits,
  };

  let broker: Side["broker"];
  try {
    const driver = driverNamed(spec.driver);
    broker = { traits: driver.traits, addresses: driver.addresses(connection), connection };
  } catch (error) {
    return { problem: stalled("InvalidSpec", messageOf(error)) };
  }
  const { endpoints, others } = broker.addresses;
  const refusal = [...endpoints, ...others].map((address) => refusalOf(allowlist, address)).find(Boolean);
  if (refusal) return { broker, problem: stalled("DestinationRefused", refusal) };

  const name = spec.adminSecretRef?.name;
  const { login, problem } = name
    ? readLogin(name, secrets(name), broker, allowlist)
    : podIdentity(metadata.namespace, podIdentityNamespaces);
  if (problem) return { broker, problem };
  if (ca?.unknown) return { broker, problem: waiting("SecretMissing", ca.unknown) };
  // TLS ignores a CA that it cannot parse, and then blames the broker's certificate.
  if (ca?.value && !parseCertificate(ca.value)) {
    const message = `The key ${caRef?.key} of Secret ${caRef?.name} holds no PEM certificate. ${PEM_CURE}`;
    return { broker, problem: stalled("SecretInvalid", message) };
  }
  return { broker, login };
}

/** The kubeconfig of the Cluster's site, or undefined for the operator's own. */
export function siteAccess({ spec }: Cluster, secrets: SecretLookup): Known<string | undefined> {
  const ref = spec.site?.kubeconfigSecretRef;
  return ref ? secretValue(secrets(ref.name), ref.name, ref.key) : { value: undefined };
}

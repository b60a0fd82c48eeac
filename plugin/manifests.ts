import { dump } from "js-yaml";
import { ENDPOINT_FORMS } from "../brokers/api/endpoint-forms.ts";
import { unique, unlessEmpty } from "../common/collections.ts";
import { splitList } from "../common/text.ts";
import { clusterName, GROUP, objectName, VERSION } from "../crds/schema/common.ts";
import { KINDS } from "../crds/schema/kinds.ts";
import type { Workload } from "../crds/schema/plan.ts";
import { Failure } from "./cli/exit.ts";

export interface SideSettings {
  name: string;
  endpoints: string[];
  region?: string;
  caSecret?: string;
  /** The namespace of this side's workloads, if that is not the resources' own. */
  site?: string;
  metricsEndpoints?: string[];
}

export interface InitSettings {
  name: string;
  namespace?: string;
  driver: string;
  /** The name of an existing Remote. If set, no Remote and no Cluster is written. */
  remote?: string;
  source: SideSettings;
  standby: SideSettings;
  plaintext?: boolean;
  topics: string[];
  clients: string[];
  consumers: string[];
  producers: string[];
  alias?: string;
  adoptAlias?: boolean;
  fence?: string;
  objective?: string;
}

interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string };
  spec: object;
}

/**
 * The output of `init`: two Clusters, a Remote, a link and a plan as YAML, under a comment that lists the Secrets they
 * need. Throws a usage Failure if the API server would refuse one of them, or the operator stall on it.
 */
export function writeManifests(settings: InitSettings): string {
  const manifests = manifestsOf(settings);
  const [problem] = [...mistakes(settings), ...manifests.flatMap(schemaProblems)];
  if (problem) throw new Failure("usage", problem);
  if (!settings.remote && !ENDPOINT_FORMS.has(settings.driver))
    throw new Failure("usage", `init writes no Cluster of driver ${settings.driver}. Start from the manual's example.`);
  const documents = manifests.map((it) => dump(it, { lineWidth: -1 }));
  return `${preamble(settings).join("\n")}\n${documents.join("---\n")}`.trimEnd();
}

function manifestsOf(settings: InitSettings): Manifest[] {
  const { name, namespace, driver, source, standby, alias, fence } = settings;
  const manifest = (kind: string, named: string, spec: object): Manifest =>
    // The round trip through JSON drops the fields that are undefined, which YAML cannot express.
    JSON.parse(JSON.stringify({ apiVersion: `${GROUP}/${VERSION}`, kind, metadata: { name: named, namespace }, spec }));
  const remote = settings.remote ?? `${source.name}-${standby.name}`;
  const { takesTokens } = ENDPOINT_FORMS.get(driver) ?? {};
  const clusters = [source.name, standby.name];
  const credentials =
    takesTokens && clusters.map((cluster) => ({ cluster, secretRef: { name: `${cluster}-replicator` } }));
  const pair = [
    ...[source, standby].map((side) =>
      manifest("Cluster", side.name, {
        driver,
        region: side.region,
        endpoints: side.endpoints.flatMap(splitList),
        adminSecretRef: { name: `${side.name}-admin` },
        tls: settings.plaintext ? { disabled: true } : side.caSecret && { caSecretRef: { name: side.caSecret } },
        site: side.site && { kubeconfigSecretRef: { name: `${side.name}-kubeconfig` }, namespace: side.site },
        narad: side.metricsEndpoints && { metricsEndpoints: side.metricsEndpoints.flatMap(splitList) },
      }),
    ),
    manifest("Remote", remote, { clusters, credentials }),
  ];
  return [
    ...(settings.remote ? [] : pair),
    manifest("ReplicationLink", name, {
      remote,
      source: source.name,
      topics: unique(settings.topics.flatMap(splitList)),
      recoveryPointObjective: settings.objective,
    }),
    manifest("FailoverPlan", name, {
      links: [name],
      active: source.name,
      epoch: 1,
      fence,
      clients: unlessEmpty(
        unique(settings.clients).map((user) => ({
          user,
          passwordSecretRef: { name: clientSecret(user, driver), key: takesTokens ? "token" : undefined },
        })),
      ),
      consumers: unlessEmpty(unique(settings.consumers).map(workloadOf)),
      producers: unlessEmpty(unique(settings.producers).map(workloadOf)),
      alias: alias && { name: alias, adopt: settings.adoptAlias },
    }),
  ];
}

function workloadOf(text: string): Workload {
  const [name = "", kind, ...version] = text.split("/").reverse();
  if (kind === undefined) return { kind: "Deployment", name };
  if (version.length > 0) return { apiVersion: version.reverse().join("/"), kind, name };
  if (/^(deploy|deployments?)$/i.test(kind)) return { kind: "Deployment", name };
  if (/^(sts|statefulsets?)$/i.test(kind)) return { kind: "StatefulSet", name };
  throw new Failure("usage", `Write ${text} as deployment/NAME, statefulset/NAME or APIVERSION/KIND/NAME.`);
}

function clientKey(driver: string): string {
  return ENDPOINT_FORMS.get(driver)?.takesTokens ? "token" : "password";
}

function clientSecret(user: string, driver: string): string {
  return [...(user.toLowerCase().match(/[a-z0-9]+/g) ?? []), clientKey(driver)].join("-");
}

/** The faults that the zod schemas miss: those that only a CEL rule refuses, and those that stall the operator. */
function mistakes(settings: InitSettings): string[] {
  const { name, namespace, driver, source, standby, plaintext, fence, consumers, producers, objective } = settings;
  const sides = [source, standby];
  const clients = unique(settings.clients);
  const form = ENDPOINT_FORMS.get(driver);
  const endpoints = sides.flatMap((side) => side.endpoints.flatMap(splitList));
  const cases: [unknown, string][] = [
    [!objectName.safeParse(name).success, "NAME takes lower-case letters, digits, dots and dashes."],
    [namespace && !objectName.safeParse(namespace).success, "--namespace is not a namespace's name."],
    [
      sides.some((side) => !clusterName.safeParse(side.name).success),
      "--source and --standby take up to 30 lower-case letters, digits and dashes.",
    ],
    [!settings.remote && source.name === standby.name, "--source and --standby must differ."],
    [form && !endpoints.every((it) => form.fits(it, plaintext ?? false)), form?.hint ?? ""],
    [plaintext && sides.some((side) => side.caSecret), "--plaintext has no use for a CA."],
    [!form?.hasMetrics && sides.some((side) => side.metricsEndpoints), "Metrics endpoints are only for Narad."],
    [settings.adoptAlias && !settings.alias, "--adopt-alias needs --alias, the name of the Service."],
    [fence === "workloads" && producers.length === 0, "--fence workloads stops the producers, so name a --producer."],
    [
      consumers.length > 0 && !settings.remote && !source.site && !standby.site,
      "Each side runs its own copy of a consumer, so say where one side's are: --source-site NAMESPACE.",
    ],
    [objective !== undefined && !/[1-9]/.test(objective), "--objective must be longer than zero."],
    [
      unique(clients.map((user) => clientSecret(user, driver))).length < clients.length,
      "Two clients' names would give the same Secret.",
    ],
  ];
  return cases.filter(([wrong]) => wrong).map(([, message]) => message);
}

function schemaProblems({ kind, metadata, spec }: Manifest): string[] {
  const issues = KINDS.find((it) => it.kind === kind)?.spec.safeParse(spec).error?.issues ?? [];
  return issues.map(({ path, message }) => `${kind} ${metadata.name}, spec.${path.join(".")}: ${message}`);
}

function preamble({ driver, source, standby, clients, namespace, remote }: InitSettings): string[] {
  const create = (name: string, from: string): string =>
    `#   kubectl${namespace ? ` -n ${namespace}` : ""} create secret generic ${name} ${from}`;
  const { secretFlags = "", takesTokens } = ENDPOINT_FORMS.get(driver) ?? {};
  const secrets = [
    ...unique(
      (remote ? [] : [source, standby]).flatMap(({ name, caSecret, site }) => [
        create(`${name}-admin`, secretFlags),
        ...(takesTokens ? [create(`${name}-replicator`, secretFlags)] : []),
        ...(caSecret ? [create(caSecret, "--from-file=ca.crt=FILE")] : []),
        ...(site ? [create(`${name}-kubeconfig`, "--from-file=kubeconfig=FILE")] : []),
      ]),
    ),
    ...unique(clients).map((user) => create(clientSecret(user, driver), `--from-file=${clientKey(driver)}=FILE`)),
  ];
  const replaces = `# This replaces any Clusters named ${source.name} and ${standby.name}. To add topics to a pair, use init --remote.`;
  return [
    remote ? `# This uses Remote ${remote} and its Clusters as they are.` : replaces,
    ...(secrets.length > 0
      ? ["# These need the following Secrets, before or after they are applied.", ...secrets]
      : []),
    ...(takesTokens && !remote
      ? ["# A -replicator Secret contains a token that its cluster accepts, for a role of its own with no rights."]
      : []),
  ];
}

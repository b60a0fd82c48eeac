import { isIPv6 } from "node:net";
import { hostname } from "node:os";
import { Command as Commander } from "commander";
import { z } from "zod";
import { splitList } from "../common/text.ts";
import type { OperatorSettings } from "../operator/main.ts";
import type { ReplicatorSettings } from "../replicator/main.ts";
import type { VerifierSettings } from "../verifier/main.ts";

const required = z.string("is required").min(1, "is required");
const port = z.coerce.number<string>("must be a port number").int().min(1).max(65535);
const host = z
  .string()
  .refine(
    (text) => /^(\*\.)?[\w-]+(\.[\w-]+)*\.?$/.test(text) || isIPv6(text.replace(/^\[(.*)\]$/, "$1")),
    "takes host names or *.suffix, with no scheme, port or path",
  );
const list = z.string().default("").transform(splitList);
const sharedFlags = {
  listenHost: z.string().optional(),
  listenPort: port,
  logLevel: z.enum(["debug", "info", "warn", "error"]),
};
const operatorFlags = z.object({
  ...sharedFlags,
  replicatorImage: required,
  imagePullSecrets: list,
  replicatorServiceAccounts: list,
  replicatorPriorityClasses: list,
  replicatorAnnotations: list,
  allowedDnsSuffixes: list,
  leaseNamespace: required,
  namespaces: list,
  podIdentityNamespaces: list,
  region: z.string().optional(),
  allowedHosts: list.pipe(z.array(host)),
  allowedPorts: list.pipe(z.array(port)),
});
const replicatorFlags = z.object({ ...sharedFlags, accessFile: required });
const verifierFlags = z.object({ logLevel: sharedFlags.logLevel, ordersFile: required, run: required });

/** Which of the image's programs to run, and with what. */
export type Command = { logLevel: string } & (
  | { name: "operator"; settings: OperatorSettings }
  | { name: "replicator"; settings: ReplicatorSettings }
  | { name: "verifier"; settings: VerifierSettings }
);

/** commander splits the command line and writes the help. The schemas above check the values, and report all faults. */
function parsers(): Record<Command["name"], Commander> {
  const operator = new Commander("understudy operator")
    .usage("--replicator-image IMAGE --lease-namespace NAMESPACE [options]")
    .description("Reconciles Understudy's resources. The Helm chart runs the operator.")
    .option("--replicator-image <IMAGE>", "The image of the replicator pods")
    .option("--image-pull-secrets <A,B>", "The Secrets, at each site, with which that image is pulled")
    .option("--replicator-service-accounts <A,B>", "The ServiceAccounts that a link may choose for its pods")
    .option("--replicator-priority-classes <A,B>", "The priority classes that a link may choose for its pods")
    .option("--replicator-annotations <A,B/*>", "The annotations that a link may give its pods")
    .option("--allowed-dns-suffixes <A,B>", "The domains below which a plan may publish a name (default: none)")
    .option("--lease-namespace <NAMESPACE>", "Where the leader's Lease is kept")
    .option("--namespaces <A,B>", "The namespaces to watch (default: all)")
    .option("--allowed-hosts <A,*.B>", "The broker hosts that may be dialled (default: all)")
    .option("--allowed-ports <443,7942>", "The broker ports that may be dialled (default: all)")
    .option(
      "--pod-identity-namespaces <A,B>",
      "The namespaces whose buckets may use this pod's cloud identity (default: none)",
    )
    .option("--region <NAME>", "Where the operator runs, as a Cluster's spec.region would name it");
  const replicator = new Commander("understudy replicator")
    .usage("--access-file FILE [options]")
    .description("Copies a link's records. The operator runs the replicators.")
    .option("--access-file <FILE>", "The mounted Secret that says how to reach the brokers");
  const verifier = new Commander("understudy verifier")
    .usage("--orders-file FILE --run ID [options]")
    .description("Compares a link's two sides. The operator runs a verifier for kubectl understudy verify.")
    .option("--orders-file <FILE>", "The mounted Secret that says what to compare")
    .option("--run <ID>", "The run that those orders must be for");
  for (const parser of [operator, replicator]) {
    parser
      .option("--listen-host <HOST>", "Where /healthz, /readyz and /metrics are served (default: every address)")
      .option("--listen-port <PORT>", "The port for the same", "8080");
  }
  for (const parser of [operator, replicator, verifier]) {
    parser
      .option("--log-level <LEVEL>", "debug, info, warn or error", "info")
      .configureHelp({ helpWidth: 120 })
      .configureOutput({ outputError: () => undefined })
      .exitOverride();
  }
  return { operator, replicator, verifier };
}

/** The help of every program. */
export function usage(): string {
  return Object.values(parsers())
    .map((parser) => parser.helpInformation())
    .join("\n");
}

/** Throws an error whose message is for the user. `givenPodName` is the value of POD_NAME. */
export function parseCommand([name, ...args]: string[], givenPodName?: string): Command {
  // An empty holder marks a Lease as free, so every replica with an empty name would lead.
  const podName = givenPodName || hostname();
  if (name === "operator") {
    const flags = parseFlags(parsers().operator, operatorFlags, args);
    const settings = {
      namespaces: flags.namespaces,
      region: flags.region || undefined,
      allowlist: { hosts: flags.allowedHosts, ports: flags.allowedPorts },
      podIdentityNamespaces: flags.podIdentityNamespaces,
      dnsSuffixes: flags.allowedDnsSuffixes,
      pods: {
        image: flags.replicatorImage,
        imagePullSecrets: flags.imagePullSecrets,
        serviceAccounts: flags.replicatorServiceAccounts,
        priorityClasses: flags.replicatorPriorityClasses,
        annotations: flags.replicatorAnnotations,
      },
      lease: { namespace: flags.leaseNamespace, identity: podName },
      listen: { host: flags.listenHost, port: flags.listenPort },
    };
    return { name, settings, logLevel: flags.logLevel };
  }
  if (name === "replicator") {
    const flags = parseFlags(parsers().replicator, replicatorFlags, args);
    const ordinal = Number(/-(\d+)$/.exec(podName)?.[1]);
    if (Number.isNaN(ordinal)) throw new Error("POD_NAME must end in the pod's ordinal, like orders-0.");
    const listen = { host: flags.listenHost, port: flags.listenPort };
    return { name, settings: { accessFile: flags.accessFile, ordinal, listen }, logLevel: flags.logLevel };
  }
  if (name === "verifier") {
    const { logLevel, ...settings } = parseFlags(parsers().verifier, verifierFlags, args);
    return { name, settings, logLevel };
  }
  throw new Error("Name a command: operator, replicator or verifier.");
}

function parseFlags<Schema extends z.ZodObject>(parser: Commander, schema: Schema, args: string[]): z.output<Schema> {
  // commander takes whatever follows a flag for its value, so `--region --allowed-hosts=a` would drop the allowlist.
  for (const option of parser.options) {
    option.argParser((value) => {
      if (value.startsWith("--")) throw new Error(`${option.long}: needs a value`);
      return value;
    });
  }
  const parsed = schema.safeParse(parser.parse(args, { from: "user" }).opts());
  if (parsed.success) return parsed.data;
  const flagOf = (key: unknown): string | undefined => parser.options.find((it) => it.attributeName() === key)?.long;
  throw new Error(parsed.error.issues.map(({ path, message }) => `${flagOf(path[0])}: ${message}`).join("\n"));
}

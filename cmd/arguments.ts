import { isIPv6 } from "node:net";
import { hostname } from "node:os";
import { parseArgs } from "node:util";
import { z } from "zod";
import { splitList } from "../common/text.ts";
import type { OperatorSettings } from "../operator/main.ts";
import type { ReplicatorSettings } from "../replicator/main.ts";

export const USAGE = `Usage: understudy operator --replicator-image IMAGE --lease-namespace NAMESPACE [options]
       understudy replicator --access-file FILE [options]

The Helm chart runs the operator, and the operator runs the replicators.

Operator:
  --replicator-image IMAGE     The image of the replicator pods
  --image-pull-secrets A,B     Secrets, at each site, that pull it
  --lease-namespace NAMESPACE  Where the leader's Lease is kept
  --namespaces A,B             The namespaces to watch (default: all)
  --allowed-hosts A,*.B        The broker hosts that may be dialled (default: all)
  --allowed-ports 443,7942     The broker ports that may be dialled (default: all)
  --pod-identity-namespaces A  The namespaces whose buckets may use this pod's cloud identity (default: none)
  --region NAME                Where the operator runs, as a Cluster's spec.region would name it
Replicator:
  --access-file FILE           The mounted Secret that says how to reach the brokers
Both:
  --listen-host HOST           Serves /healthz, /readyz and /metrics (default: every address)
  --listen-port PORT           (default: 8080)
  --log-level LEVEL            debug, info, warn or error (default: info)
`;

const required = z.string("is required").min(1, "is required");
const port = z.coerce.number<string>("must be a port number").int().min(1).max(65535);
const host = z
  .string()
  .refine(
    (text) => /^(\*\.)?[\w-]+(\.[\w-]+)*\.?$/.test(text) || isIPv6(text.replace(/^\[(.*)\]$/, "$1")),
    "takes host names or *.suffix, with no scheme, port or path",
  );
const list = z.string().default("").transform(splitList);
const shared = {
  "listen-host": z.string().optional(),
  "listen-port": port.default(8080),
  "log-level": z.enum(["debug", "info", "warn", "error"]).default("info"),
};
const operatorFlags = z.object({
  ...shared,
  "replicator-image": required,
  "image-pull-secrets": list,
  "lease-namespace": required,
  namespaces: list,
  "pod-identity-namespaces": list,
  region: z.string().optional(),
  "allowed-hosts": list.pipe(z.array(host)),
  "allowed-ports": list.pipe(z.array(port)),
});
const replicatorFlags = z.object({ ...shared, "access-file": required });

export type Command = { logLevel: string } & (
  | { name: "operator"; settings: OperatorSettings }
  | { name: "replicator"; settings: ReplicatorSettings }
);

export function parseCommand([name, ...args]: string[], givenPodName?: string): Command {
  // An empty holder marks a Lease as free, so every replica with an empty name would lead.
  const podName = givenPodName || hostname();
  if (name === "operator") {
    const flags = parseFlags(operatorFlags, args);
    const settings = {
      namespaces: flags.namespaces,
      region: flags.region || undefined,
      allowlist: { hosts: flags["allowed-hosts"], ports: flags["allowed-ports"] },
      podIdentityNamespaces: flags["pod-identity-namespaces"],
      pods: { image: flags["replicator-image"], imagePullSecrets: flags["image-pull-secrets"] },
      lease: { namespace: flags["lease-namespace"], identity: podName },
      listen: { host: flags["listen-host"], port: flags["listen-port"] },
    };
    return { name, settings, logLevel: flags["log-level"] };
  }
  if (name === "replicator") {
    const flags = parseFlags(replicatorFlags, args);
    const ordinal = Number(/-(\d+)$/.exec(podName)?.[1]);
    if (Number.isNaN(ordinal)) throw new Error("POD_NAME must end in the pod's ordinal, like orders-0.");
    const listen = { host: flags["listen-host"], port: flags["listen-port"] };
    return { name, settings: { accessFile: flags["access-file"], ordinal, listen }, logLevel: flags["log-level"] };
  }
  throw new Error("Name a command: operator or replicator.");
}

function parseFlags<Schema extends z.ZodObject>(schema: Schema, args: string[]): z.output<Schema> {
  const options = Object.fromEntries(Object.keys(schema.shape).map((flag) => [flag, { type: "string" } as const]));
  const parsed = schema.safeParse(parseArgs({ args, options }).values);
  if (parsed.success) return parsed.data;
  throw new Error(parsed.error.issues.map(({ path, message }) => `--${String(path[0])}: ${message}`).join("\n"));
}

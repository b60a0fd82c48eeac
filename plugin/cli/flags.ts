import { DURATION_PATTERN, parseDuration } from "../../common/duration.ts";
import { printable } from "../../common/text.ts";
import { MAX_REASON } from "../../crds/schema/common.ts";
import { Failure } from "./exit.ts";

/** A flag of a command. parser.ts turns it into an option of commander, and `Values` gives it a type. */
export interface Flag {
  type: "string" | "boolean";
  short?: string;
  multiple?: true;
  /** What stands for the value in the help. */
  value?: string;
  help: string;
}
export type Flags = Record<string, Flag>;

/** The values of the flags that were given, by their long names. */
export type Values<F extends Flags> = {
  [Name in keyof F]?: F[Name] extends { type: "boolean" }
    ? boolean
    : F[Name] extends { multiple: true }
      ? string[]
      : string;
};

/** Every command takes these. All but --operator-namespace mean what they mean to kubectl. */
export const CONNECTION = {
  namespace: { type: "string", short: "n", value: "NAME", help: "The resources' namespace" },
  context: { type: "string", value: "NAME", help: "The kubeconfig's context" },
  kubeconfig: { type: "string", value: "FILE", help: "Instead of $KUBECONFIG or ~/.kube/config" },
  cluster: { type: "string", value: "NAME", help: "The kubeconfig's cluster" },
  user: { type: "string", value: "NAME", help: "The kubeconfig's user" },
  server: { type: "string", short: "s", value: "URL", help: "The API server" },
  token: { type: "string", value: "TOKEN", help: "A bearer token" },
  "client-certificate": { type: "string", value: "FILE", help: "A certificate to log in with" },
  "client-key": { type: "string", value: "FILE", help: "The client certificate's key" },
  "certificate-authority": { type: "string", value: "FILE", help: "The API server's CA" },
  "tls-server-name": { type: "string", value: "NAME", help: "The name in the API server's certificate" },
  "insecure-skip-tls-verify": { type: "boolean", help: "Do not verify the API server's certificate" },
  as: { type: "string", value: "USER", help: "The user to impersonate" },
  "as-group": { type: "string", multiple: true, value: "GROUP", help: "A group to impersonate" },
  "request-timeout": {
    type: "string",
    value: "TIME",
    help: "How long to wait for each request; 0 for ever (default: 10s)",
  },
  "operator-namespace": { type: "string", value: "NAME", help: "Where the operator's Lease is (default: looked for)" },
} as const satisfies Flags;
export type ConnectionFlags = Values<typeof CONNECTION>;

export const ALL_NAMESPACES = {
  "all-namespaces": { type: "boolean", short: "A", help: "In every namespace" },
} as const satisfies Flags;
export const YES = {
  yes: { type: "boolean", short: "y", help: "Do not ask for confirmation" },
} as const satisfies Flags;
export const DRY_RUN = {
  "dry-run": { type: "boolean", help: "Show what would be done, and change nothing" },
} as const satisfies Flags;
export const REASON = {
  reason: { type: "string", value: "TEXT", help: "Why, for the status and the history" },
} as const satisfies Flags;
export const NO_WAIT = {
  "no-wait": { type: "boolean", help: "Return once the edit is made" },
} as const satisfies Flags;
export const TIMEOUT = {
  timeout: { type: "string", value: "TIME", help: "How long to wait for the operator; 0 for ever (default: 10m)" },
} as const satisfies Flags;

/** The longest that a timer can be set for. */
const MAX_MS = 2 ** 31 - 1;

/** As in kubectl, a bare number is seconds. */
export function durationFlag(name: string, text: string): number {
  const duration = /^\d+$/.test(text) ? `${text}s` : text;
  if (!DURATION_PATTERN.test(duration)) throw new Failure("usage", `--${name} takes a time like 30s, 5m or 1h30m.`);
  const ms = parseDuration(duration);
  if (ms > MAX_MS) throw new Failure("usage", `--${name} takes at most 24d.`);
  return ms;
}

export function timeoutOf(flags: Values<typeof TIMEOUT>): number {
  return durationFlag("timeout", flags.timeout ?? "10m") || Number.POSITIVE_INFINITY;
}

/** The text of --reason, after `prefix`. Together they must fit the resource's field. */
export function reasonOf(flags: Values<typeof REASON>, prefix = ""): string | undefined {
  const reason = printable(flags.reason ?? "");
  const most = MAX_REASON - prefix.length;
  if (reason.length > most) throw new Failure("usage", `--reason takes at most ${most} characters.`);
  return reason ? prefix + reason : undefined;
}

export function outputOf<const Format extends string>(text: string | undefined, formats: Format[]): Format | undefined {
  const format = formats.find((it) => it === text);
  if (text !== undefined && !format) throw new Failure("usage", `--output takes ${formats.join(" or ")}.`);
  return format;
}

import { z } from "zod";

export const loginSchema = z.object({
  /** The user's name, spelled as the broker's grants spell it. */
  username: z.string(),
  /** The name that goes with the password, if it is not `username`. An API key is such a name. */
  loginName: z.string().optional(),
  /** The login's secret: a password, a certificate's private key, an OAuth client secret, a token or an AWS secret key. */
  password: z.string(),
  /** Set if the login has no secret, and uses the identity that the cloud gives to the connecting pod. */
  podIdentity: z.literal(true).optional(),
  certificate: z.string().optional(),
  oauth: z
    .object({
      tokenUrl: z.string(),
      clientId: z.string(),
      scope: z.string().optional(),
      /** SASL extensions, which go to the broker with the token. */
      extensions: z.record(z.string(), z.string()).optional(),
    })
    .optional(),
  /** Set for a login to Amazon MSK by IAM. It has an access key or `podIdentity`, and may assume a role with that. */
  iam: z
    .object({
      region: z.string(),
      accessKeyId: z.string().optional(),
      sessionToken: z.string().optional(),
      roleArn: z.string().optional(),
      externalId: z.string().optional(),
    })
    .optional(),
});
export type Login = z.infer<typeof loginSchema>;

/** The hosts and ports that may be dialled, from the operator's settings. An empty list allows everything. */
const allowlistSchema = z.object({
  /** Exact names, or `*.suffix`. */
  hosts: z.array(z.string()),
  ports: z.array(z.int()),
});
export type Allowlist = z.infer<typeof allowlistSchema>;

/** Everything that a driver needs to reach one cluster as one user. */
export const connectionSchema = z.object({
  driver: z.string(),
  endpoints: z.array(z.string()),
  tls: z.object({ disabled: z.boolean(), ca: z.string().optional() }),
  /** The driver's own block of the Cluster's spec, such as `spec.s3`. */
  settings: z.unknown().optional(),
  /** Limits every connection made for this cluster, by the operator or a replicator. Absent if there is no limit. */
  allowlist: allowlistSchema.optional(),
  login: loginSchema,
});
export type Connection = z.infer<typeof connectionSchema>;

export interface Address {
  host: string;
  port: number;
}

/** Every address that a Cluster's spec tells a driver to dial. */
export interface Addresses {
  /** The broker's endpoints. `text` is an endpoint as an application should write it. */
  endpoints: (Address & { text: string })[];
  /** The other addresses, such as metrics endpoints. */
  others: Address[];
  /** More keys for an alias's ConfigMap, in the forms that this broker's clients read. */
  aliasData?: Record<string, string>;
}

import { z } from "zod";
import { loginSchema } from "../../../../brokers/api/model/connection.ts";
import { tryParseJson } from "../../../../common/json.ts";
import { memoize } from "../../../../common/memoize.ts";
import type { Cluster } from "../../../../crds/schema/cluster.ts";
import { type Secret, secretData, secretValue } from "../../../../kube/secrets.ts";
import { ownedSecret } from "../../credentials/owned-secret.ts";
import type { Manifest } from "../../model/decision.ts";

const SECRET_KEY = "strimzi.json";

/**
 * What was found at a Kafka resource's site, kept in a Secret beside the Cluster. The brokers are only ever reached by
 * this copy, so neither copying nor a move needs the site's API server, even after the operator has restarted.
 */
const foundSchema = z.object({
  format: z.literal(1),
  /** The Kafka resource, as `spec.strimzi` named it. */
  kafka: z.string(),
  namespace: z.string().optional(),
  listener: z.object({ name: z.string(), isInternal: z.boolean(), hasTls: z.boolean() }),
  /** Absent while Strimzi has published no address, if the Cluster has endpoints of its own. */
  bootstrapServers: z.string().optional(),
  ca: z.string().optional(),
  /** The login of `spec.strimzi.adminUser`. */
  admin: loginSchema.optional(),
  authentication: z.enum(["scram-sha-512", "tls"]).optional(),
  hasAuthorization: z.boolean(),
  hasUserOperator: z.boolean(),
  ignoredUsers: z.string().optional(),
  superusers: z.array(z.string()),
  issued: z.record(z.string(), loginSchema),
});
export type Found = z.infer<typeof foundSchema>;

export function foundSecretName({ metadata }: Cluster): string {
  return `understudy-strimzi-${metadata.name}`;
}

const parseFound = memoize((secret: Secret): Found | undefined => {
  const text = secretValue(secret, "", SECRET_KEY).value;
  return text === undefined ? undefined : foundSchema.safeParse(tryParseJson(text)).data;
});

/**
 * Undefined if there is no Secret, if it is of another Kafka resource than the Cluster now names, or if it is in a form
 * that this release does not know. It is then written anew.
 */
export function foundIn({ spec }: Cluster, secret: Secret | undefined): Found | undefined {
  const found = secret && parseFound(secret);
  return found?.kafka === spec.strimzi?.kafka && found?.namespace === spec.strimzi?.namespace ? found : undefined;
}

export function foundSecret(cluster: Cluster, found: Found, replaces: Secret | undefined): Manifest {
  const data = secretData(SECRET_KEY, found);
  return ownedSecret("Cluster", cluster.metadata, { name: foundSecretName(cluster), data, replaces });
}

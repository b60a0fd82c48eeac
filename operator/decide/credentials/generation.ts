import { z } from "zod";
import { digest, tryParseJson } from "../../../common/json.ts";
import { memoize } from "../../../common/memoize.ts";
import type { Remote } from "../../../crds/schema/remote.ts";
import { type Secret, secretData, secretValue } from "../../../kube/secrets.ts";
import type { Manifest } from "../model/decision.ts";
import { ownedSecret } from "./owned-secret.ts";

const SECRET_KEY = "generation.json";

/**
 * One generation of a Remote's credentials, kept in a Secret beside the Remote. The name and password of every user
 * that the operator makes derive from it, so a rotation is one write. The seed is never given to a pod.
 */
const generationSchema = z.object({
  format: z.literal(1),
  /** Ends the name of each user of this generation. */
  id: z.string(),
  seed: z.string(),
  createdMs: z.number(),
  /** The value that the Remote's rotate annotation had when this generation was made. */
  request: z.string().optional(),
  /** The ownership term in which it was made. Another install's pods may know the users of an earlier term. */
  term: z.int().optional(),
});
export type Generation = z.infer<typeof generationSchema>;

export function generationSecretName(remote: string): string {
  return `understudy-${remote.slice(0, 200).replace(/[-.]+$/, "")}-${digest(remote, 6)}`;
}

const parseGeneration = memoize((secret: Secret): Generation | undefined => {
  const text = secretValue(secret, "", SECRET_KEY).value;
  return text === undefined ? undefined : generationSchema.safeParse(tryParseJson(text)).data;
});

/** Undefined if there is no Secret, or if it is in a form that this release does not know. */
export function generationIn(secret: Secret | undefined): Generation | undefined {
  return secret && parseGeneration(secret);
}

export function generationSecret({ metadata }: Remote, generation: Generation, replaces: Secret | undefined): Manifest {
  const data = secretData(SECRET_KEY, generation);
  return ownedSecret("Remote", metadata, { name: generationSecretName(metadata.name), data, replaces });
}

import { z } from "zod";
import { printable } from "../../../common/text.ts";
import { BrokerError } from "../../api/model/errors.ts";
import { parseRetryAfter } from "../../net/http.ts";

/** The store's error reply. The reply's free text is left out, because it can quote a signed request. */
export interface Reply {
  status: number;
  code: string;
  headers: Record<string, string>;
}

const sdkErrorSchema = z.object({
  name: z.string(),
  $response: z.object({ statusCode: z.number(), headers: z.record(z.string(), z.string()) }),
});

const BAD_LOGIN = ["InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId"];
const WRONG_REGION = ["AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "InvalidRegion"];
/** Errors that a retry cures. The SDK corrects its clock after the first, and the others come from a bad connection. */
const TRANSIENT = ["RequestTimeTooSkewed", "RequestTimeout", "IncompleteBody", "XAmzContentSHA256Mismatch"];

export function replyOf(error: unknown): Reply | undefined {
  const parsed = sdkErrorSchema.safeParse(error).data;
  if (!parsed) return undefined;
  return { status: parsed.$response.statusCode, code: printable(parsed.name, 64), headers: parsed.$response.headers };
}

export interface Attempt {
  /** What was attempted, worded to follow "may not", such as "read s3://bucket/key". */
  what: string;
  bucket: string;
  user: string;
}

export function failureOf(error: unknown, { what, bucket, user }: Attempt): BrokerError {
  if (error instanceof BrokerError) return error;
  const reply = replyOf(error);
  if (!reply) return new BrokerError("refused", `The request to ${what} could not be made. Check spec.s3 and the key.`);
  const { status, code, headers } = reply;
  const answered = `The store answered ${status} ${code} when asked to ${what}.`;
  const region = printable(headers["x-amz-bucket-region"] ?? "", 63);
  const setRegion = `Set spec.s3.region to ${region || "the bucket's region"}`;
  if (status === 429 || (status === 503 && (code.startsWith("SlowDown") || headers["retry-after"])))
    return new BrokerError("throttled", answered, parseRetryAfter(headers));
  if (status >= 500 && status !== 501) return new BrokerError("unavailable", answered);
  if (TRANSIENT.includes(code)) return new BrokerError("unavailable", answered);
  if (BAD_LOGIN.includes(code) || status === 401)
    return new BrokerError("authFailed", `The store does not accept the key of ${user} (${code}). Check its Secret.`);
  if (status === 403) return new BrokerError("forbidden", `${user} may not ${what}. Allow it in the key's policy.`);
  if (code === "NoSuchBucket")
    return new BrokerError(
      "refused",
      `The bucket ${bucket} does not exist. Create it, or delete this Cluster and apply it with the right spec.s3.bucket.`,
    );
  if (status >= 300 && status < 400)
    return new BrokerError("redirectRefused", `${answered} ${setRegion}, or name the bucket's own endpoint.`);
  if (WRONG_REGION.includes(code)) return new BrokerError("refused", `${answered} ${setRegion}.`);
  if (status < 300 || status === 404) return notS3();
  return new BrokerError("refused", `${answered} Check that the endpoint is the S3 API's, and spec.tls.`);
}

export function notS3(): BrokerError {
  return new BrokerError("unavailable", "The endpoint answers, but not with the S3 API. Check spec.endpoints.");
}

import type { Known } from "../common/known.ts";
import type { ObjectMeta } from "../crds/schema/common.ts";

export interface Secret {
  metadata: ObjectMeta;
  data?: Record<string, string>;
}

/** One key's text, without the byte order mark or line ending that `echo` and editors leave, or else why it has none. */
export function secretValue(secret: Secret | undefined, name: string, key: string): Known<string> {
  if (!secret) return { unknown: `Secret ${name} does not exist. Create it with the key ${key}.` };
  const encoded = new Map(Object.entries(secret.data ?? {})).get(key) ?? "";
  const value = new TextDecoder().decode(Buffer.from(encoded, "base64")).replace(/[\r\n]+$/, "");
  return value.trim() === "" ? { unknown: `Secret ${name} has no value for the key ${key}. Add one.` } : { value };
}

/** The `data` of a Secret whose one key contains `value` as JSON. */
export function secretData(key: string, value: unknown): Record<string, string> {
  return { [key]: Buffer.from(JSON.stringify(value)).toString("base64") };
}

import { PROBE_KEY } from "../format/keys.ts";
import { noConditionalWrites, type Store } from "./store.ts";

const BODY = Buffer.from("Understudy checks conditional writes on this object.\n");
const NO_SUCH_TAG = `"${"0".repeat(32)}"`;

/**
 * Returns a check that the store honours If-Match and If-None-Match. Once the check has passed, it makes no request.
 */
export function conditionalWritesCheck(store: Store): () => Promise<void> {
  let checked: Promise<void> | undefined;
  const check = async (): Promise<void> => {
    await store.put(PROBE_KEY, BODY);
    for (const etag of [undefined, NO_SUCH_TAG])
      if ((await store.swap(PROBE_KEY, BODY, etag)) !== undefined) throw noConditionalWrites("ignores");
  };
  return () => {
    checked ??= check().catch((error: unknown) => {
      checked = undefined;
      throw error;
    });
    return checked;
  };
}

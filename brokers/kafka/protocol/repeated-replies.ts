import type { Api } from "./api.ts";

/** A shorter reply is parsed in well under a millisecond. */
const LEAST_BYTES = 16 * 1024;
/** Enough for two ways of asking, on each side of a large link. */
const MOST_KEPT = 4;

/**
 * The same call, for one whose large replies seldom differ, such as the description of thousands of partitions. A reply
 * with the very bytes of a recent one is not parsed again, and is the same object, so that whatever is memoized on it
 * stays valid. Nobody may change such a reply.
 */
export function oftenRepeated<Args extends unknown[], Reply>(
  api: Api<Args, Reply>,
  leastBytes = LEAST_BYTES,
): Api<Args, Reply> {
  /** The most recently seen comes first. */
  let kept: { body: Buffer; reply: Reply }[] = [];
  const parse = (body: Buffer): Reply => {
    if (body.length < leastBytes) return api.parse(body);
    let known = kept.find((it) => it.body.length === body.length && it.body.equals(body));
    if (!known) {
      const copy = Buffer.from(body);
      known = { body: copy, reply: api.parse(copy) };
    }
    kept = [known, ...kept.filter((it) => it !== known)].slice(0, MOST_KEPT);
    return known.reply;
  };
  return { ...api, parse };
}

import { Reader, ResponseError, type Writer } from "@platformatic/kafka";

/** One version of one call of Kafka's protocol: how its request is encoded and its reply is parsed. */
export interface Api<Args extends unknown[], Reply> {
  key: number;
  version: number;
  /** Whether this is a "flexible" version (KIP-482), whose request and reply headers end in tagged fields. */
  flexible: boolean;
  encode(...args: Args): Writer;
  /** Returns the reply whatever error codes it contains, and throws only if the bytes are malformed. */
  parse(body: Buffer): Reply;
  /** Set if a parsed reply keeps no view of the bytes that it came from, so that they can be freed at once. */
  copiesReply?: true;
}

/** The versions of one call that this driver speaks, in order of preference. */
export type Versions<Args extends unknown[], Reply> = readonly [Api<Args, Reply>, ...Api<Args, Reply>[]];

/** What the Kafka library exports for each version of each call. */
export interface LibraryApi<Args extends unknown[], Reply> {
  api: { key: number; version: number };
  createRequest(...args: Args): Writer;
  parseResponse(correlationId: number, key: number, version: number, reader: Reader): Reply;
}

/** A version from before KIP-482, encoded and parsed by the library. */
export function classic<Args extends unknown[], Reply>(library: LibraryApi<Args, Reply>): Api<Args, Reply> {
  const { key, version } = library.api;
  const parse = (body: Buffer): Reply => {
    try {
      // No parser uses the correlation id.
      return library.parseResponse(0, key, version, Reader.from(body));
    } catch (error) {
      // The library throws if any part of a reply has an error code. Callers need the other parts too.
      if (error instanceof ResponseError) return error.response as Reply;
      throw error;
    }
  };
  return { key, version, flexible: false, encode: library.createRequest, parse };
}

/** A flexible version, encoded and parsed by the library. */
export function flexible<Args extends unknown[], Reply>(library: LibraryApi<Args, Reply>): Api<Args, Reply> {
  return { ...classic(library), flexible: true };
}

export function versions<Args extends unknown[], Reply>(
  preferred: Api<Args, Reply>,
  ...older: NoInfer<Api<Args, Reply>>[]
): Versions<Args, Reply> {
  return [preferred, ...older];
}

/** By API key, the versions that a broker speaks. */
export type SpokenVersions = ReadonlyMap<number, { minVersion: number; maxVersion: number }>;

/** The most preferred version that the broker speaks, if there is one. */
export function pickVersion<Args extends unknown[], Reply>(
  candidates: Versions<Args, Reply>,
  spoken: SpokenVersions,
): Api<Args, Reply> | undefined {
  return candidates.find(({ key, version }) => {
    const range = spoken.get(key);
    return range && version >= range.minVersion && version <= range.maxVersion;
  });
}

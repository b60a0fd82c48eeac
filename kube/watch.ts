import { createInterface } from "node:readline";
import type { Clock } from "../common/clock.ts";
import { tryParseJson } from "../common/json.ts";
import type { ObjectMeta } from "../crds/schema/common.ts";
import type { KubeClient } from "./client.ts";
import { KubeError } from "./errors.ts";

const METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

export interface KubeObject {
  metadata: ObjectMeta;
}

type WatchEvent<T> =
  | { type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; object: T }
  | { type: "ERROR"; object: { code: number; message: string } };

export interface WatchRequest<T> {
  /** A collection, with or without selectors. */
  path: string;
  /** The version to go on from. An API server with an older etcd refuses a watch that has none. */
  from: string;
  /** The server ends the watch after this long, so one that lasts much longer has gone silent. */
  seconds: number;
  metadataOnly?: boolean;
  stop: AbortSignal;
  onOpen?(): void;
  onEvent(object: T, exists: boolean): void;
}

/** The version from which a watch tells of every later change. No object's content is read. */
export async function currentVersion(client: KubeClient, path: string, signal: AbortSignal): Promise<string> {
  const call = { method: "GET", path: withQuery(path, "limit=1"), accept: METADATA_LIST, signal };
  return (await client.call<KubeObject>(call)).metadata.resourceVersion;
}

function withQuery(path: string, query: string): string {
  return `${path}${path.includes("?") ? "&" : "?"}${query}`;
}

/** Follows one watch until the server ends it, and returns the version to go on from. Throws if it breaks or is silent. */
export async function watchOnce<T extends KubeObject>(
  client: KubeClient,
  clock: Clock,
  { path, from, seconds, metadataOnly, stop, onOpen, onEvent }: WatchRequest<T>,
): Promise<string> {
  const ended = new AbortController();
  const end = (): void => ended.abort(new Error("the watch went silent"));
  const cancel = clock.after(seconds * 1250, end);
  stop.addEventListener("abort", end);
  try {
    const query = `watch=true&allowWatchBookmarks=true&timeoutSeconds=${seconds}&resourceVersion=${from}`;
    const body = await client.open({
      method: "GET",
      path: withQuery(path, query),
      accept: metadataOnly ? METADATA_ONLY : undefined,
      signal: ended.signal,
    });
    // The loop below reports a broken stream. This only keeps the abort that ends it from going unhandled.
    const lines = createInterface({ input: body.on("error", () => undefined) }).on("error", () => undefined);
    onOpen?.();
    let version = from;
    for await (const line of lines) {
      const event = tryParseJson(line) as WatchEvent<T> | undefined;
      if (!event) throw new Error("the watch broke off in the middle of an event");
      if (event.type === "ERROR") throw new KubeError(event.object.code, event.object.message);
      if (event.type !== "BOOKMARK") onEvent(event.object, event.type !== "DELETED");
      version = event.object.metadata.resourceVersion;
    }
    return version;
  } finally {
    cancel();
    stop.removeEventListener("abort", end);
    end();
  }
}

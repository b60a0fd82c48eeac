import assert from "node:assert/strict";
import type { Clock } from "../../common/clock.ts";
import { KubeError } from "../../kube/errors.ts";
import type { Random } from "../virtual-time/random.ts";
import { type Change, type Draft, Store, type Stored } from "./store.ts";
import { applied, merged, withStatus } from "./writes.ts";

const OBJECT_PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+)?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;
const DISCOVERY: Record<string, object> = {
  "/apis/autoscaling/v2": { resources: [{ name: "horizontalpodautoscalers", kind: "HorizontalPodAutoscaler" }] },
};

export interface HttpRequest {
  method: string;
  /** With its query. */
  path: string;
  contentType: string | undefined;
  body: string | undefined;
}

export interface HttpResponse {
  begin(status: number): void;
  write(text: string): void;
  end(): void;
}

interface Target {
  plural: string;
  name: string | undefined;
  subresource: string | undefined;
  query: URLSearchParams;
}

/**
 * As much of Kubernetes' API server as the operator uses. Everybody may do everything, only a scale has a field
 * manager, Events are dropped, and no CEL rule is checked.
 */
export class ApiServer {
  readonly url: string;
  readonly clock: Clock;
  readonly store: Store;
  readonly namespaceUid: string;

  constructor(name: string, namespace: string, clock: Clock, random: Random) {
    this.url = `https://${name}.invalid`;
    this.clock = clock;
    this.store = new Store(namespace, clock, random);
    this.namespaceUid = name;
  }

  serve(request: HttpRequest, response: HttpResponse): void {
    const [path = "", search] = request.path.split("?");
    const [, plural, name, subresource] = OBJECT_PATH.exec(path) ?? [];
    const target = plural ? { plural, name, subresource, query: new URLSearchParams(search) } : undefined;
    if (target?.query.has("watch")) this.#watch(target, response);
    else {
      const [status, body] = replyOf(() => (target ? this.#answer(request, target) : DISCOVERY[path]));
      response.begin(status);
      response.write(JSON.stringify(body));
      response.end();
    }
  }

  /** Undefined if there is no such object. */
  #answer({ method, contentType, body }: HttpRequest, target: Target): object | undefined {
    const { store } = this;
    const { plural, name, subresource } = target;
    if (plural === "namespaces") return { metadata: { uid: this.namespaceUid } };
    if (plural === "selfsubjectaccessreviews") return { status: { allowed: true } };
    if (plural === "events") return {};
    const draft: Draft = JSON.parse(body ?? "{}");
    if (method === "POST") return this.#create(plural, draft);
    if (!name) {
      const items = store.list(plural).filter((object) => isSelected(target, object));
      return { metadata: { resourceVersion: String(store.changes.length) }, items };
    }
    const before = store.get(plural, name);
    const isApply = contentType === "application/apply-patch+yaml";
    if (isApply && !subresource) return store.put(plural, name, applied(before, draft));
    if (!before || method === "GET") return before;
    if (method === "DELETE") {
      store.delete(plural, name);
      return before;
    }
    if (method === "PUT") return store.put(plural, name, draft);
    assert.equal(method, "PATCH");
    if (subresource === "scale") {
      const managedFields = [{ manager: target.query.get("fieldManager"), subresource }];
      return store.put(plural, name, merged(before, { ...draft, metadata: { managedFields } }));
    }
    if (subresource !== "status") return store.put(plural, name, merged(before, draft));
    const { status, metadata } = isApply ? draft : merged(before, draft);
    const resourceVersion = metadata?.resourceVersion;
    return store.put(plural, name, {
      ...withStatus(plural, before, status),
      metadata: { ...before.metadata, resourceVersion },
    });
  }

  #create(plural: string, draft: Draft): Stored {
    const name = draft.metadata?.name ?? "";
    if (this.store.get(plural, name)) throw new KubeError(409, `${plural} "${name}" already exists`);
    return this.store.put(plural, name, draft);
  }

  #watch(target: Target, response: HttpResponse): void {
    const { changes, watchers } = this.store;
    const tell = ({ plural, type, object }: Change): void => {
      if (plural === target.plural && isSelected(target, object))
        response.write(`${JSON.stringify({ type, object })}\n`);
    };
    response.begin(200);
    changes.slice(Number(target.query.get("resourceVersion"))).forEach(tell);
    watchers.add(tell);
    this.clock.after(Number(target.query.get("timeoutSeconds")) * 1000, () => {
      watchers.delete(tell);
      response.end();
    });
  }
}

function replyOf(answer: () => object | undefined): [status: number, body: object] {
  try {
    const body = answer();
    return body ? [200, body] : [404, { message: "not found" }];
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    return [error.status, { message: error.message }];
  }
}

/** A selector may ask that a label exists, or that it has a value. */
function isSelected({ query }: Target, { metadata: { labels = {} } }: Stored): boolean {
  return (query.get("labelSelector")?.split(",") ?? []).every((term) => {
    const [key = "", value] = term.split("=");
    return key in labels && (value === undefined || labels[key] === value);
  });
}

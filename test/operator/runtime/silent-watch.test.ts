import { expect, onTestFinished, test, vi } from "vitest";
import type { ObjectMeta } from "../../../crds/schema/common.ts";
import { Informer } from "../../../operator/runtime/informer.ts";
import { clientOf, eventually, mockApi, reply, silent } from "../../kube/mock-api.ts";

test("with the default settings, an edit that a black-holed watch hides is seen within a minute", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  let generation = 1;
  const api = await mockApi(({ url }, response) => {
    if (url.searchParams.has("watch")) return response.flushHeaders();
    const metadata = { namespace: "dr", name: "orders", uid: "1", generation };
    reply(response, { metadata: { resourceVersion: "1" }, items: [{ metadata }] });
  });
  const options = { kind: "FailoverPlan", namespaces: [], onChange: () => undefined };
  const store = new Informer<{ metadata: ObjectMeta }>(clientOf(api.url, 600_000), silent, options);
  const stopper = new AbortController();
  void store.run(stopper.signal);
  onTestFinished(() => stopper.abort());
  await eventually(() => expect(api.calls).toHaveLength(2));

  generation = 2;
  vi.advanceTimersByTime(50_000);
  vi.useRealTimers();
  await eventually(() => expect(store.get("dr", "orders")?.metadata.generation).toBe(2));
});

import { expect, test } from "vitest";
import { systemClock } from "../../../common/clock.ts";
import { range } from "../../../common/collections.ts";
import type { Resource } from "../../../crds/schema/common.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { KubeError } from "../../../kube/errors.ts";
import { EventRecorder } from "../../../operator/runtime/events.ts";
import { MovesUnderWay } from "../../../operator/runtime/moves.ts";
import { type DecidedResource, FINALIZER, StatusWriter } from "../../../operator/runtime/status-writer.ts";
import { silent } from "../../kube/mock-api.ts";
import { pass, useFakeClock } from "../fake-clock.ts";

useFakeClock();

/** A writer of this many plans' statuses. A new `observedGeneration` stands for a change of state. */
function plans(count: number) {
  const written: unknown[] = [];
  const apply = async (_: string, { status }: Resource) => written.push(status?.observedGeneration);
  const client = { apply } as unknown as KubeClient;
  const moves = new MovesUnderWay(systemClock);
  const events = new EventRecorder(client, silent);
  const writer = new StatusWriter("FailoverPlan", [], { client, events, moves, clock: systemClock });
  const latest = range(0, count).map((): DecidedResource => ({ status: {}, written: { status: {}, atMs: 0 } }));
  function change(index: number, observedGeneration: number): Promise<number | undefined> {
    const metadata = { namespace: "dr", name: `plan-${index}`, uid: String(index), finalizers: [FINALIZER] };
    const decided = Object.assign(latest[index] as DecidedResource, { status: { observedGeneration } });
    return writer.write({ metadata } as Resource, decided);
  }
  return { written, moves, latest, change };
}

test.each([
  [5, undefined],
  [110, 5000],
])("among %i changing plans each first change is written at once, and the second waits %s ms", async (count, ms) => {
  const { written, change } = plans(count);
  for (const index of range(0, count)) await change(index, 1);
  expect([written.length, await change(0, 2)]).toEqual([count, ms]);
  await pass(5000);
  await change(0, 2);
  expect(written.slice(count)).toEqual([2]);
});

test("a write gives way to many moves for at most a second, and then has the latest status", async () => {
  const { written, moves, latest, change } = plans(1);
  for (const index of range(0, 200)) moves.note(`plan-${index}`, true);
  void change(0, 1);
  await pass(900);
  Object.assign(latest[0] as DecidedResource, { status: { observedGeneration: 2 } });
  await pass(100);
  expect(written).toEqual([2]);

  for (const index of range(10, 200)) moves.note(`plan-${index}`, false);
  await change(0, 3);
  expect(written).toEqual([2, 3]);
});

test("a status that the API server refuses is replaced by one that shows no figures", async () => {
  const taken: object[] = [];
  async function apply(_: string, { status = {} }: Resource) {
    if ("invalid" in status) throw new KubeError(422, "It is invalid.");
    taken.push(status);
  }
  const client = { apply } as unknown as KubeClient;
  const context = { client, events: new EventRecorder(client, silent), moves: new MovesUnderWay(systemClock) };
  const writer = new StatusWriter("ReplicationLink", ["direction", "state"], { ...context, clock: systemClock });
  const status = { direction: "a -> b", state: "running", lagRecords: 0 };
  const metadata = { namespace: "dr", name: "orders", uid: "1", generation: 3, finalizers: [FINALIZER] };
  const latest = { status: { invalid: true }, written: { status, atMs: Number.NEGATIVE_INFINITY } };
  await expect(writer.write({ metadata, status } as Resource, latest as DecidedResource)).rejects.toThrow("invalid");
  const conditions = expect.arrayContaining([
    expect.objectContaining({ type: "Ready", status: "False", reason: "InternalError" }),
  ]);
  expect(taken).toEqual([{ direction: "a -> b", observedGeneration: 3, conditions }]);
});

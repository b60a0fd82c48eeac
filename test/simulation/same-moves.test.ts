// The model of test/failover stands in for the replicator and the drivers. These tests hold it to the real ones.
import { expect, test } from "vitest";
import { entryValue } from "../../brokers/api/journal.ts";
import { type PlanRecord, planRecordSchema } from "../../operator/decide/plan/record.ts";
import { Model } from "../failover/model.ts";
import { reconnect } from "./faults/outages.ts";
import { whatIsLeft } from "./healing.ts";
import { play } from "./history.ts";
import { lose, moveTo, type Stage, script, until } from "./stage.ts";

/** Notes each step in b's journal and each change of who may write, in order. */
function tracing(look: () => { record: PlanRecord | undefined; open: string[] }) {
  const lines: string[] = [];
  const note = () => {
    const { record, open } = look();
    const line = `epoch ${record?.epoch}, ${record?.serving} serves, in ${record?.move?.steps.at(-1)?.name}, open: ${open}`;
    if (line !== lines.at(-1)) lines.push(line);
  };
  return { lines, note };
}

function modelled(moves: (model: Model) => void): string[] {
  const model = Model.protectingLog();
  const { lines, note } = tracing(() => ({
    record: entryValue(model.b.control.get("plan/dr/orders"), planRecordSchema),
    open: model.writable(),
  }));
  model.lets = () => {
    note();
    return true;
  };
  moves(model);
  note();
  return lines;
}

async function simulated(moves: (stage: Stage) => Promise<void>): Promise<string[]> {
  let trace: string[] = [];
  const traced = script(async (stage) => {
    const { world, person, app, b } = stage;
    const { lines, note } = tracing(() => ({
      record: b.planRecords.get(app),
      open: world.regions.filter((side) => side.isOpenTo(app)).map(({ name }) => name),
    }));
    trace = lines;
    world.listeners.add(note);
    await moves(stage);
    await until(stage, "the shop is protected", () => !whatIsLeft(person.at, app, true));
  });
  expect((await play(1, traced)).breach).toBeUndefined();
  return trace;
}

test("a planned move takes the same steps in the model as in the simulation", async () => {
  const real = await simulated((stage) => moveTo(stage, stage.b));
  expect(real.at(-1)).toBe("epoch 2, b serves, in undefined, open: b");
  expect(modelled((model) => model.settle({ active: "b", epoch: 2 }))).toEqual(real);
});

test("a forced move and the lost side's return take the same steps in the model as in the simulation", async () => {
  const real = await simulated(async (stage) => {
    await lose(stage, stage.a);
    await until(stage, "the move waits for a", () => stage.person.at.plan(stage.app).status?.owed !== undefined);
    reconnect(stage.world, stage.a);
  });
  const inModel = modelled((model) => {
    model.a.append("orders", 8);
    model.lose(model.a);
    model.settle({ active: "b", epoch: 2, presumeLost: "a" });
    model.revive(model.a);
    model.run();
  });
  expect(real.at(-1)).toBe("epoch 2, b serves, in undefined, open: b");
  expect(inModel).toEqual(real);
});

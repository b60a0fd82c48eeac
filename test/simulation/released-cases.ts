// Histories in which the first release broke a promise, as that release's own simulation played them.
import { setTimeout as sleep } from "node:timers/promises";
import { DAY_MS } from "../../common/duration.ts";
import { required } from "../../common/required.ts";
import { force, forceOppositeSides, reconnect } from "./faults/outages.ts";
import type { Script } from "./script.ts";
import { script, until, write } from "./stage.ts";
import type { Install } from "./world/install.ts";

export const RELEASED_CASES = {
  // Seed 125013.
  "one install opens a side whose link is only sealed, and the other's record outranks its own": script(
    async (stage) => {
      const { world, person, app, a, b } = stage;
      const [first, second] = world.installs as [Install, Install];
      forceOppositeSides(stage, a);
      person.ask(app, a.name, b.name, [first]);
      world.listeners.add((event) => {
        if (event.is !== "journalled" || event.record.serving !== b.name || b.isOpenTo(app)) return;
        second.machine.network.mishapOf = ({ call }) => (call === "Produce" ? { loses: "request" } : undefined);
      });
      await until(stage, "b is open", () => b.isOpenTo(app));
      second.kill(required(second.leader, "a leader"));
      for (const side of [a, b]) reconnect(world, side);
      // The fence that b is owed fails for a while.
      second.machine.network.mishapOf = ({ call, cluster }) =>
        call === "DeleteAcls" && cluster.name === b.name ? { loses: "request" } : undefined;
      world.pace.produce = 1;
      await until(stage, "the plan is stale", () => second.plan(app).status?.epoch === 3);
      person.editPlan(app, { active: a.name, epoch: 3, presumeLost: undefined });
      await sleep(40_000);
      second.machine.network.mishapOf = () => undefined;
    },
    { installs: 2 },
  ),

  // Seed 198123.
  "a link reverses on old facts of its source, and newer checkpoints from its target": script(async (stage) => {
    const { world, person, app, a, b } = stage;
    const [toA, toB] = [a, b].map(({ broker }) => broker.pathFrom(person.at.machine));
    toB?.blackHole();
    await sleep(10_000);
    force(person, app, b);
    await until(stage, "a goes on alone", () => a.planRecords.get(app)?.move?.steps.at(-1)?.name === "Fence");
    toB?.heal();
    force(person, app, a);
    await sleep(world.random.pick([500, 1000, 1500]));
    toA?.blackHole();
    write(stage, 8);
    await sleep(10_000);
  }),

  // Seed 260722458.
  "an install takes over after a week, and finds a report that it had not read": script(
    async ({ world, person, app }) => {
      const second = required(world.installs[1], "a second install");
      const leader = required(second.leader, "a leader");
      leader.freeze();
      await sleep(3000);
      for (const { kubelet } of world.regions) kubelet.stop();
      world.scheduler.jump(8 * DAY_MS);
      leader.thaw();
      person.takeOver(second);
      const shown = second.link(app.name).status;
      for (let left = 300; left > 0; left--) {
        await sleep(100);
        const { status } = second.link(app.name);
        if (status !== shown && status?.lagRecords !== undefined)
          world.fail("6. Status never reads healthier than is known", `A lag of ${status.lagRecords} is shown.`);
      }
    },
    { installs: 2 },
  ),
} satisfies Record<string, Script>;

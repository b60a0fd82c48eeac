import { readArguments } from "../demo/arguments.ts";
import { planControls } from "../demo/plan.ts";
import { runScript } from "../demo/script.ts";
import { installShop } from "../sandbox/apps/shop.ts";
import { formatChaosReport } from "./report.ts";
import { runChaos } from "./run.ts";
import { scheduleOf } from "./schedule.ts";

const { seed, rounds, ...common } = readArguments("chaos", { seed: 0, rounds: 1 });

await runScript(common, {
  name: "chaos",
  async play(sandbox, narrate) {
    narrate(`Each region's broker is ${sandbox.regions.a.description}. Protecting the shop.`);
    const shop = await installShop(sandbox, { rate: 15, varied: true });
    await sandbox.apply(shop.manifest);
    await planControls(sandbox, shop.names.plan).untilProtected();
    return { seed, ...(await runChaos(sandbox, shop, scheduleOf(seed, rounds), narrate)) };
  },
  format: formatChaosReport,
});

import { range } from "../../../../common/collections.ts";
import { required } from "../../../../common/required.ts";
import type { App } from "../apps.ts";
import type { Producer } from "../broker.ts";
import { valueFor } from "../ledger.ts";
import type { Region } from "../region.ts";
import type { World } from "../world.ts";

const KEYS = 40;

/** An application's producer on one side. It follows no alias, and writes there whenever that side lets it. */
export class NaradProducer implements Producer {
  readonly #world: World;
  readonly #app: App;
  readonly #on: Region;

  constructor(world: World, app: App, on: Region) {
    this.#world = world;
    this.#app = app;
    this.#on = on;
  }

  step(): void {
    if (this.#world.random.chance(this.#world.pace.produce)) this.write();
  }

  write(): void {
    const [{ random, ledger, nowMs }, app, home] = [this.#world, this.#app, this.#on];
    const { narad } = home;
    const name: string | undefined = random.pick(home.topicsOf(app));
    if (!name || !narad.serves(app, "WRITE", name)) return;
    const topic = narad.state.topic(name);
    narad.sender = undefined;
    for (const _ of range(0, random.pick([1, 1, 1, 2, 4]))) {
      const given = random.chance(0.7) ? `k${random.below(KEYS)}` : undefined;
      const key = given || narad.state.features.v3 ? Buffer.from(given ?? "") : narad.state.inventKey();
      const partition = topic.partitionFor(key);
      const written = ledger.add({ topic: name, index: partition.index, key: given, isTombstone: false, home });
      written.ackedAtMs = nowMs;
      const payload = required(valueFor(written) ?? undefined, "a value");
      narad.state.ingress.accept({ user: app.name, topic, partition, key, payload });
    }
  }
}

// The written histories that are played on Narad.
import { setTimeout as sleep } from "node:timers/promises";
import { DAY_MS } from "../../common/duration.ts";
import { required } from "../../common/required.ts";
import { reconnect } from "./faults/outages.ts";
import { corrupt, holdDispatch } from "./faults/queues.ts";
import type { Script } from "./script.ts";
import { lose, moveTo, podAt, SHOP, type Stage, script, until, untilReversedTo, write } from "./stage.ts";
import { asQueueApp } from "./world/apps.ts";
import { conditionOf } from "./world/install.ts";
import type { Written } from "./world/ledger.ts";
import type { Region } from "./world/region.ts";
import type { Setting } from "./world/world.ts";

const ORDERS = "shop.orders";
/** Long enough for a replicator to start, read Narad's gauges and acknowledge what they allow. */
const SYNC_MS = 15_000;

function onQueue(disturb: (stage: Stage) => Promise<unknown>, setting: Partial<Setting> = {}): Script {
  return script(disturb, { driver: "narad", apps: [asQueueApp(SHOP)], ...setting });
}

/** Leaves records unconsumed on both sides. Nothing is written or consumed afterwards. */
async function leaveUnconsumed(stage: Stage): Promise<void> {
  stage.world.pace = { ...stage.world.pace, produce: 0, consume: 0 };
  write(stage, 8);
  await sleep(SYNC_MS);
}

/** All that the side has now expires. The other side's retention has not run yet. */
function expire({ world }: Stage, side: Region): void {
  world.scheduler.jump(7 * DAY_MS + 2000);
  world.removing(side, "expired", () => {
    for (const partition of side.narad.state.topic(ORDERS).partitions) partition.expireBelow(partition.end);
  });
}

function corruptLast({ world }: Stage, side: Region): void {
  const unconsumed = side.narad.state.topic(ORDERS).partitions.find(({ frontier, end }) => frontier < end);
  const { index, end } = required(unconsumed, "an unconsumed record");
  corrupt(world, side, ORDERS, index, end - 1);
}

function untilKeeping(stage: Stage): Promise<void> {
  const reason = (): string | undefined => conditionOf(stage.person.at.link(SHOP.name), "FollowingAcks")?.reason;
  return until(stage, "copies are kept", () => reason() === "KeepingCopies");
}

/** b's consumers must get no record again that a's had finished more than `mostMs` before the move. */
function boundRepeats({ world, app, a, b }: Stage, mostMs: number): void {
  const consumedAtMs = new Map<Written, number>();
  let lastAtMs = 0;
  world.listeners.add((event) => {
    if (event.is !== "delivered") return;
    if (event.on === a && !b.isOpenTo(app)) {
      lastAtMs = world.nowMs;
      consumedAtMs.set(event.record, lastAtMs);
    }
    const ageMs = lastAtMs - (consumedAtMs.get(event.record) ?? lastAtMs);
    if (ageMs > mostMs)
      world.fail("3. A consumer never skips a copied record", `The move repeats ${ageMs} ms of records.`);
  });
}

export const QUEUE_CASES = {
  "a busy queue is moved": onQueue(async (stage) => {
    boundRepeats(stage, 2000);
    stage.world.pace.produce = 1;
    await sleep(SYNC_MS);
    await moveTo(stage, stage.b);
  }),

  "a busy queue's region is lost": onQueue(
    async (stage) => {
      boundRepeats(stage, 12_000);
      stage.world.pace.produce = 1;
      await sleep(2 * SYNC_MS);
      await lose(stage, stage.a);
    },
    { release: "3.2" },
  ),

  "a queue's consumers stall while it grows": onQueue(async ({ world }) => {
    await sleep(6000);
    world.pace = { ...world.pace, produce: 1, consume: 0 };
    await sleep(SYNC_MS);
  }),

  "a queue's replicator is killed while its consumers are behind": onQueue(async (stage) => {
    await sleep(4000);
    await leaveUnconsumed(stage);
    stage.a.kubelet.kill(podAt(stage.a));
    await sleep(5000);
  }),

  "a queue's copy is corrupted between a move and its reversal": onQueue(async (stage) => {
    await leaveUnconsumed(stage);
    await moveTo(stage, stage.b);
    corruptLast(stage, stage.b);
    await untilReversedTo(stage, stage.a);
    await sleep(SYNC_MS);
  }),

  "a queue's corrupt copy is skipped before the lost side returns": onQueue(async (stage) => {
    await leaveUnconsumed(stage);
    await lose(stage, stage.a);
    corruptLast(stage, stage.b);
    stage.world.pace.consume = 1;
    await sleep(6000);
    stage.world.pace.consume = 0;
    reconnect(stage.world, stage.a);
    await untilReversedTo(stage, stage.a);
    await sleep(SYNC_MS);
  }),

  "a queue's copies expire on the survivor before the lost side returns": onQueue(async (stage) => {
    await leaveUnconsumed(stage);
    await lose(stage, stage.a);
    expire(stage, stage.b);
    reconnect(stage.world, stage.a);
    await untilReversedTo(stage, stage.a);
    await sleep(SYNC_MS);
  }),

  "a queue's records expire unconsumed, and a move is forced there and back": onQueue(async (stage) => {
    const { world, a, b } = stage;
    await leaveUnconsumed(stage);
    expire(stage, a);
    await untilKeeping(stage);
    await lose(stage, a);
    b.broker.stop();
    reconnect(world, a);
    await lose(stage, b);
    reconnect(world, b);
    await sleep(2 * SYNC_MS);
  }),

  "a zombie repeats a queue's records, which then expire with their first copies": onQueue(async (stage) => {
    const { world, a, b } = stage;
    const zombie = podAt(a);
    zombie.process.freeze();
    a.kubelet.abandon(zombie);
    await leaveUnconsumed(stage);
    const { partitions } = b.narad.state.topic(ORDERS);
    const firstEnds = partitions.map(({ end }) => end);
    zombie.process.thaw();
    await until(stage, "the zombie has copied", () => partitions.some(({ end, index }) => end !== firstEnds[index]));
    await sleep(2000);
    a.kubelet.killZombies();
    expire(stage, a);
    await untilKeeping(stage);
    world.removing(b, "expired", () => {
      for (const partition of partitions) partition.expireBelow(firstEnds[partition.index] ?? 0);
    });
    await sleep(3 * SYNC_MS);
  }),

  "a queue's node restarts just after it has skipped a corrupt record": onQueue(async (stage) => {
    const { world, a } = stage;
    await leaveUnconsumed(stage);
    const { process } = podAt(a);
    process.freeze();
    corruptLast(stage, a);
    world.pace.consume = 1;
    await sleep(500);
    a.broker.stop();
    await sleep(500);
    a.broker.heal();
    process.thaw();
    await sleep(SYNC_MS);
  }),

  "a queue's copies are still to be dispatched when its link reverses": onQueue(
    async (stage) => {
      holdDispatch(stage.world, stage.b, ORDERS, 1000, 50_000);
      await leaveUnconsumed(stage);
      await moveTo(stage, stage.b);
      await sleep(2 * SYNC_MS);
    },
    { release: "3.1" },
  ),

  "a queue's stranded records are slow to be dispatched": onQueue(
    async (stage) => {
      const { world, a, b } = stage;
      world.pace = { ...world.pace, produce: 0, consume: 0 };
      await lose(stage, a);
      holdDispatch(world, b, ORDERS, 1000, 100_000);
      reconnect(world, a);
      await sleep(100_000);
    },
    { release: "3.2" },
  ),

  "a queue's zombie wakes while its source is down, and then both pods are replaced": onQueue(async (stage) => {
    const { world, a } = stage;
    const zombie = podAt(a);
    zombie.process.freeze();
    a.kubelet.abandon(zombie);
    world.pace.produce = 1;
    await sleep(SYNC_MS);
    a.broker.stop();
    podAt(a).process.freeze();
    zombie.process.thaw();
    await sleep(5000);
    a.kubelet.killZombies();
    a.kubelet.kill(podAt(a));
  }),

  "a record surfaces from a hidden dispatch backlog after a planned move": onQueue(async (stage) => {
    const { world, person, app, a, b } = stage;
    const isWarned = (): boolean =>
      person.at.plan(app).status?.caveats?.some((it) => it.includes("dispatch backlog is unknown")) === true;
    await until(stage, "the plan says that it cannot see the backlog", isWarned);
    holdDispatch(world, a, ORDERS, 1, 30_000);
    write(stage, 1);
    await moveTo(stage, b);
  }),
} satisfies Record<string, Script>;

import { reconnect } from "./faults.ts";
import { PARTITIONS } from "./model/cluster.ts";
import type { World } from "./model/world.ts";
import type { Person } from "./person.ts";
import { Broken } from "./promises/broken.ts";

/** Several times what two moves and a timeout take. */
const MAX_ROUNDS = 300;
/** A person acts on a stalled status only once it has stood for a while. */
const PATIENCE_ROUNDS = 3;

/** What still keeps the application from being served and protected, by the status and in fact. */
function whatIsLeft(world: World, { at: { decided, busy } }: Person): string | undefined {
  if (!decided) return "The operator has not started.";
  const { conditions, status, outcome } = decided.plan;
  if (!conditions?.[0]?.holds) return `FailoverReady is False: ${conditions?.[0]?.message}`;
  if (!["Serving", "MoveTimedOut", "MoveUndone"].includes(outcome.reason)) return outcome.message;
  if (busy || decided.remote.outcome.reason !== "CredentialsWork") return "The operator is still making changes.";
  const serving = world.named(status.active ?? "");
  const standby = world.otherThan(serving.name);
  for (const id of PARTITIONS) {
    const [source, target] = [serving.partition(id), standby.partition(id)];
    if (!source || !target) return `${id} is missing.`;
    if (source.head < source.bounds.end) return `The consumers have not finished with ${id}.`;
    const waiting = target.records.slice(target.head).find((it) => !world.application.ledger[it.id]?.consumed);
    if (waiting && source.lastOffsetOf(waiting.id) < 0) return `Record ${waiting.id} is only on ${standby.name}.`;
  }
  return decided.link.status.lagRecords === 0 ? undefined : "The link has not caught up.";
}

/** Ends every fault, and runs until all is well. The person does only what a status tells them to. */
export function heal(world: World, person: Person): void {
  world.tell({ is: "fault", name: "every fault ends" });
  world.rates = {};
  world.fleet.zombies = [];
  for (const cluster of world.clusters) reconnect(world, cluster);
  world.application.pace = { produce: 0, consume: 1 };
  if (person.at.spec.dryRun) person.editPlan({ dryRun: false });
  if (person.at.stored.link.spec.paused) person.editLink({ paused: undefined });

  let [stood, left, wellFor] = [0, "" as string | undefined, 0];
  for (let round = 0; round < MAX_ROUNDS; round++) {
    world.round();
    const before = left;
    left = whatIsLeft(world, person);
    wellFor = left || world.installs.some(({ hanging }) => hanging) ? 0 : wellFor + 1;
    // The second decision is on observations that began after every fault had ended.
    if (wellFor === 2) {
      world.tell({ is: "settled", install: person.at });
      return;
    }
    stood = left === before && !person.at.busy ? stood + 1 : 0;
    if (stood < PATIENCE_ROUNDS) continue;
    const advice = person.followAdvice();
    if (advice) world.tell({ is: "fault", name: "advice is followed", detail: advice });
    stood = 0;
  }
  throw new Broken("Progress after healing", left ?? "It does not stay well.");
}

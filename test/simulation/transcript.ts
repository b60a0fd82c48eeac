import type { Entry } from "../../brokers/api/journal.ts";
import { describeAction } from "../../operator/decide/model/describe-action.ts";
import { stepOf } from "../../operator/decide/plan/record.ts";
import { drainEpochOf, isReversalPending, sealEpochOf } from "../../pod-contract/link-phase.ts";
import { type Event, type Listener, MISHAPS } from "./events.ts";
import { LINK_KEY, linkRecordIn, PLAN_KEY, planRecordIn } from "./model/cluster.ts";
import type { World } from "./model/world.ts";

function describeEntry(entry: Entry): string {
  const plan = entry.key === PLAN_KEY ? planRecordIn(entry) : undefined;
  const link = entry.key === LINK_KEY ? linkRecordIn(entry) : undefined;
  const { revision, install, term } = entry.value as Record<string, unknown>;
  if (plan) {
    const { move } = plan;
    const moving = move ? `, ${move.kind} move ${move.epoch} to ${move.to} in ${stepOf(move)}` : "";
    return `plan r${revision}, epoch ${plan.epoch} asks for ${plan.requested}, ${plan.serving} serves${moving}`;
  }
  if (!link) return `${install} is in charge, term ${term}`;
  const { flow } = link;
  const [sealEpoch, drainEpoch] = [sealEpochOf(link), drainEpochOf(link)];
  const offsets = (them: object): string => Object.values(them).join("/");
  return [
    `link r${revision}, epoch ${link.epoch}, ${link.serving} serves`,
    `flow ${flow.id} ${flow.from}>${flow.to} from ${offsets(flow.sourceStartOffsets)} target start ${offsets(flow.targetStartOffsets)}`,
    ...(sealEpoch === undefined
      ? []
      : [`sealed by ${sealEpoch}${isReversalPending(link) ? ", reversal pending" : ""}`]),
    ...(drainEpoch === undefined ? [] : [`drain for ${drainEpoch}`]),
    ...link.stranded.map(({ partition, from, to }) => `stranded ${partition} ${from}..${to}`),
  ].join(", ");
}

function describe(event: Event): string | undefined {
  switch (event.is) {
    case "fault": {
      const text = event.name + (event.detail ? `: ${event.detail}` : "");
      return MISHAPS.some((name) => name === event.name) ? `    (${text})` : `# ${text}`;
    }
    case "asked": {
      const { active, epoch, presumeLost } = event.spec;
      return `# ${event.install.name} has active: ${active}, epoch: ${epoch}${presumeLost ? `, presumeLost: ${presumeLost}` : ""}`;
    }
    case "decided": {
      const { outcome } = event.install.decided?.plan ?? {};
      return `${event.install.name} says ${outcome?.reason}: ${outcome?.message}`;
    }
    case "acted":
      return event.action.do === "journal" ? undefined : `  ${event.install.name}: ${describeAction(event.action)}`;
    case "journalled":
      return `  journal on ${event.on.name}: ${describeEntry(event.entry)}`;
    case "produced":
    case "consumed":
    case "expired":
      return `    ${event.is} ${event.records.map(({ id }) => id)} on ${event.on.name} ${event.partition.id}`;
    case "copied":
    case "recovered":
    case "positioned":
    case "refused": {
      const by = `${event.by.zombie ? "zombie " : ""}${event.by.name}, flow ${event.by.flow},`;
      if (event.is === "refused") return `    ${by} is refused by ${event.on.name}`;
      const { id, position, bounds } = event.partition;
      if (event.is === "positioned")
        return `    ${by} moves ${id} on ${event.on.name} from ${event.from} to ${position}`;
      return `    ${by} ${event.is} ${event.records.map((it) => it.id)} to ${event.on.name} ${id}, now ending at ${bounds.end}`;
    }
    case "rebuilt":
      return undefined;
    case "settled":
      return "# all is well";
  }
}

/** Writes a line for each tick. A status is told only when it changes. */
export function narrator(world: World, lines: string[]): Listener {
  const startMs = world.nowMs;
  const said = new Map<string, string>();
  lines.push(`A ${world.kind}, with ${world.installs.map(({ name }) => `the ${name} install`).join(" and ")}.`);
  return (event) => {
    const line = describe(event);
    if (line === undefined) return;
    if (event.is === "decided") {
      if (said.get(event.install.name) === line) return;
      said.set(event.install.name, line);
    }
    lines.push(`${((world.nowMs - startMs) / 1000).toFixed(1).padStart(9)} ${line}`);
  };
}

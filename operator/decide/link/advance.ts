import { sameJson } from "../../../common/json.ts";
import { required } from "../../../common/required.ts";
import { drainEpochOf, isSealed, type LinkPhase, sealEpochOf } from "../../../pod-contract/link-phase.ts";
import type { LinkOrders, LinkRecord } from "../../../pod-contract/link-record.ts";
import { retiringUsers } from "../credentials/retired.ts";
import { copierOf } from "./copiers/choose.ts";
import type { MoveOrders } from "./model/goal.ts";
import type { LinkJournal, PairedLink } from "./model/input.ts";
import { keepCopying } from "./phases/copying.ts";
import { withinEntry } from "./phases/entry-size.ts";
import { isTargetOpen, reverseWhenReady } from "./phases/sealed.ts";
import { settingsOf } from "./phases/settings.ts";
import { signersOf } from "./phases/signers.ts";
import { begin } from "./phases/starting.ts";
import { upkeep } from "./phases/upkeep.ts";
import { type Advance, isCurrent, type LinkEvent, type PhaseWork, rest } from "./phases/work.ts";

interface PhaseRow {
  /** What the link does in each decision while it is in the phase. */
  work: PhaseWork;
  /** The phase that each event leads to. An event that is not listed leaves the phase as it is. */
  on: Partial<Record<LinkEvent["name"], LinkPhase["name"]>>;
}

/**
 * The one table of a link's phases. A link that has no record yet is starting, and its first record is `running`.
 * The plan's goal gives the events `run`, `drain`, `seal` and `promote`, and a phase's work gives the other two.
 */
const PHASES: Record<LinkPhase["name"], PhaseRow> = {
  running: {
    work: keepCopying,
    on: { drain: "draining", seal: "sealed", promote: "reversalPending", restoreFinished: "restored" },
  },
  draining: {
    work: keepCopying,
    on: { run: "running", drain: "draining", seal: "sealed", promote: "reversalPending" },
  },
  sealed: {
    work: reverseWhenReady,
    on: { run: "running", drain: "draining", seal: "sealed", promote: "reversalPending", newFlow: "running" },
  },
  // No order of a plan ends this phase, not even calling the move off. This record outranks an older one on the other
  // side, and if it forgot the reversal, the records that the move stranded would never be recovered.
  reversalPending: {
    work: reverseWhenReady,
    on: {
      run: "reversalPending",
      drain: "reversalPending",
      seal: "reversalPending",
      promote: "reversalPending",
      newFlow: "running",
    },
  },
  restored: { work: rest, on: {} },
};

/**
 * Decides the link's next journal record: first its orders, then the work of the phase that the orders put it in. The
 * orders depend on nothing that the work finds, so that no problem of a link can delay a seal.
 */
export function advance(input: PairedLink, journal: LinkJournal): Advance {
  if (!journal.record) return withinEntry(begin(input, journal.former), undefined, undefined);
  const ordered = { ...journal.record, ...nextOrders(input, journal.record) };
  const { record, actions } = upkeep(input, ordered);
  const isOnBothSides = journal.current.size === 2;
  const isSettled = isOnBothSides && actions.length === 0 && sameJson(journal.record, record);

  const done = PHASES[record.phase.name].work({ input, record, isOnBothSides, isSettled });
  const endsPods = done.event?.name === "newFlow" && isSealed(record) && copierOf(input).keepsCheckpoints;
  const next = {
    ...done.record,
    phase: done.event ? phaseAfter(record, done.event) : record.phase,
    retiredUsers: endsPods ? retiringUsers(input.credentials, record) : record.retiredUsers,
  };
  return withinEntry(
    { next, actions: [...actions, ...done.actions], problems: done.problems },
    journal.record,
    ordered,
  );
}

/** The orders that the specs and the plan give the link now. */
function nextOrders(input: PairedLink, record: LinkRecord): LinkOrders {
  const { goal, link } = input;
  const settings = settingsOf(input, record);
  const moved = applyPlanGoal({ ...record, settings }, link.metadata.name, ordersFor(input, record));
  // While the plan record is in doubt, a drain keeps the quiet period that it began with.
  const quietMs = goal?.orders ? goal.quietMs : record.quietMs;
  return {
    epoch: moved.epoch,
    serving: moved.serving,
    phase: moved.phase,
    drainIsNear: (goal?.orders ? goal.drainIsNear : record.drainIsNear) || undefined,
    quietMs: drainEpochOf(moved) === undefined ? undefined : quietMs,
    signers: signersOf(input, moved),
    settings,
  };
}

/**
 * A plan record that calls a move off may have outranked another install's, in which that move went on and opened the
 * target. The link then reverses as it does after a Promote, which waits for the fence. While the target cannot be seen,
 * the link stays sealed.
 */
function ordersFor(input: PairedLink, record: LinkRecord): MoveOrders | undefined {
  const orders = input.goal?.orders;
  const isCalledOff = record.phase.name === "sealed" && orders?.step === "run" && orders.serving === record.serving;
  if (!isCalledOff || orders.stays) return orders;
  const stays = isTargetOpen(input, record);
  return stays === undefined ? undefined : { ...orders, stays };
}

/** The record of the link called `name`, with the epoch, the serving side and the phase that a plan's orders give it. */
export function applyPlanGoal(record: LinkRecord, name: string, orders: MoveOrders | undefined): LinkRecord {
  if (!isCurrent(orders, record)) return record;
  const servingChanges = record.serving !== orders.serving;
  // A link that has not joined the plan was not fenced by it, so the plan must not change the link's serving side.
  if (servingChanges && !orders.links.includes(name)) return record;

  // A link that was absent while its plan moved was never sealed, and learns of the move from the serving side.
  const sealEpoch = sealEpochOf(record);
  const wasPromoted = servingChanges || (sealEpoch !== undefined && orders.promoted >= sealEpoch);
  const event: LinkEvent = {
    name: wasPromoted || orders.stays ? "promote" : orders.step,
    sealEpoch: wasPromoted ? orders.promoted : orders.epoch,
    drainEpoch: orders.step === "drain" ? orders.epoch : undefined,
  };
  return {
    ...record,
    epoch: Math.max(record.epoch, orders.step === "seal" ? orders.epoch : 0, wasPromoted ? orders.promoted : 0),
    serving: orders.serving,
    phase: phaseAfter(record, event),
  };
}

function phaseAfter(record: LinkRecord, event: LinkEvent): LinkPhase {
  const name = PHASES[record.phase.name].on[event.name];
  switch (name) {
    case undefined:
      return record.phase;
    case "running":
      return { name };
    case "draining":
      return { name, drainEpoch: required(event.drainEpoch, "the epoch of a drain") };
    case "sealed":
    case "reversalPending": {
      // A link that is sealed already keeps the epoch of the move that first stopped its flow.
      const sealEpoch = sealEpochOf(record) ?? required(event.sealEpoch, "the epoch of a seal");
      return { name, sealEpoch, drainEpoch: event.drainEpoch };
    }
    case "restored":
      return { name, ...event.result };
  }
}

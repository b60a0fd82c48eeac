import { sum, unique } from "../../../../common/collections.ts";
import { counted } from "../../../../common/text.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import type { FlowTopic, LinkRecord } from "../../../../pod-contract/link-record.ts";
import { addLosses } from "../../../../pod-contract/losses.ts";
import { topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";
import { identityOf } from "../../cluster/health.ts";
import { type Outcome, stalled, timeOf } from "../../model/conditions.ts";
import { hasLookedFor } from "../../model/observed-topics.ts";
import { otherSide, type Pair, type Side, sideNamed } from "../../model/side.ts";
import { flowProgress, type PairedLink } from "../input.ts";
import { emptyFlow } from "../lifecycle/flow.ts";
import { counting, sizeOf, undelivered } from "../stranded/ranges.ts";

const MAX_REBUILDS = 10;
export const NOTHING = "nothing";

/** What a cluster is to the link. One with another identity has facts only once a person has accepted that. */
function standingOf({ identities, flow }: LinkRecord, { name, facts }: Side): "same" | "rebuilt" | "unknown" {
  if (!facts) return "unknown";
  if (identities[name] === identityOf(facts)) return "same";
  if (flow.topics.some((it) => !hasLookedFor(facts, [it.name]) || facts.topics.get(it.name)?.unknown)) return "unknown";
  // It may have lost only its journals. A broker that gives topics no id cannot show that.
  const keeps = ({ name: topic, sourceId, targetId }: FlowTopic): boolean => {
    const id = facts.topics.get(topic)?.value?.id;
    return Boolean(id) && id === (name === flow.from ? sourceId : targetId);
  };
  return flow.topics.some(keeps) ? "same" : "rebuilt";
}

export function isRebuilt(record: LinkRecord, side: Side): boolean {
  return standingOf(record, side) === "rebuilt";
}

export function identitiesOf(pair: Pair, record?: LinkRecord): LinkRecord["identities"] {
  const pinOf = (side: Side): string | undefined =>
    !record || standingOf(record, side) === "same" ? identityOf(side.facts) : record.identities[side.name];
  return Object.fromEntries(pair.map((side) => [side.name, pinOf(side) ?? ""]));
}

/** The standby then holds the only copy, so nothing is given up unasked. */
export function rebuiltWhileServing(record: LinkRecord, pair: Pair): Outcome | undefined {
  const { serving } = record;
  if (!isRebuilt(record, sideNamed(pair, serving))) return undefined;
  const standby = otherSide(pair, serving).name;
  const message = `${serving} is serving and has lost its data. ${standby} holds the only copy: force a move to ${standby}, with presumeLost: ${serving}.`;
  return stalled("SourceReplaced", message);
}

/** Gives up what only a rebuilt standby held, says what that was, and starts a flow that fills it afresh. */
export function startAfresh(input: PairedLink, record: LinkRecord): LinkRecord {
  const { flow, serving, blockedTopics = [] } = record;
  const standby = otherSide(input.pair, serving);
  const progress = flowProgress(input, record);
  let totals = counting(record.totals, Object.keys(progress.partitions), record.stranded, progress);
  const waiting = sizeOf(undelivered(record, progress));
  let lostRecords = 0;
  if (standby.name === flow.to) {
    // The flow's progress went with it, so the last status is all that is left of its counts.
    const last = input.link.status?.records ?? { ...totals, waiting };
    const { stranded, recovered, diverted, overtaken, alreadyConsumed, dropped, skipped, replacedTopics } = last;
    lostRecords = last.waiting;
    const [only, ...others] = unique(undelivered(record, progress).map(topicOfRange));
    // That status does not tell how the records were spread over several topics.
    const named = only !== undefined && others.length === 0 ? [{ topic: only, dropped: lostRecords }] : [];
    const { repaired, keyless } = last;
    totals = {
      ...{ stranded, recovered, diverted, overtaken, alreadyConsumed, skipped, replacedTopics, repaired, keyless },
      dropped: dropped + lostRecords,
      losses: addLosses(totals.losses, named),
    };
  } else totals.stranded = Math.max(totals.recovered, totals.stranded - waiting);

  const { snapshots } = progress;
  const wasDrained = snapshots.filter(({ drained }) => drained === record.epoch).length === record.settings.replicas;
  const hasServed = isSealed(record) && !wasDrained;
  const lags = snapshots.flatMap(({ measures }) => measures?.lagRecords ?? []);
  const lastLag = lags.length > 0 ? ` (${counted(sum(lags), "record")} at the last report, and any since)` : "";
  const lost = [
    ...(hasServed ? [`all that ${standby.name} had acknowledged and not copied${lastLag}`] : []),
    ...(lostRecords > 0 ? [counted(lostRecords, "stranded record")] : []),
    ...(blockedTopics.length > 0 ? [`what it held of ${counted(blockedTopics.length, "topic")} not yet turned`] : []),
  ];
  // They are not named one by one, so that one waiver of the rebuild answers for them all.
  const givenUp = (hasServed ? flow.topics.length : 0) + blockedTopics.length;
  const rebuild = { time: timeOf(input.now.ms), cluster: standby.name, lost: lost.join("; ") || NOTHING };
  return {
    ...record,
    flow: emptyFlow(flow.id + 1, serving, standby.name, flow.lastGeneration),
    sealedBy: undefined,
    reversalPending: undefined,
    stranded: [],
    blockedTopics: undefined,
    identities: { ...record.identities, [standby.name]: identityOf(standby.facts) ?? "" },
    rebuilds: [rebuild, ...(record.rebuilds ?? [])].slice(0, MAX_REBUILDS),
    totals: { ...totals, replacedTopics: totals.replacedTopics + givenUp },
  };
}

import { sum, unique } from "../../../../common/collections.ts";
import { counted } from "../../../../common/text.ts";
import { timeOf } from "../../../../common/time.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import type { LinkRecord, Totals } from "../../../../pod-contract/link-record.ts";
import { addLosses } from "../../../../pod-contract/losses.ts";
import type { FlowProgress } from "../../../../pod-contract/progress.ts";
import { isDrained } from "../../../../pod-contract/progress.ts";
import { topicOfRange } from "../../../../pod-contract/stranded-ranges.ts";
import { identityOf } from "../../model/identity.ts";
import { otherSide } from "../../model/side.ts";
import { emptyFlow } from "../lifecycle/flow.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";
import { unrecoveredRanges } from "../stranded/ranges.ts";
import { countingAll, sizeOf } from "../stranded/totals.ts";
import { NOTHING } from "../topics/rebuilt.ts";

const MAX_REBUILDS = 10;

/** Gives up what only a rebuilt standby had, says what that was, and starts a flow that fills the standby afresh. */
export function startAfresh(input: PairedLink, record: LinkRecord): LinkRecord {
  const { flow, serving, blockedTopics = [] } = record;
  const standby = otherSide(input.pair, serving);
  const progress = flowProgress(input, record);
  const { totals, lostRecords } =
    standby.name === flow.to ? afterLosingTarget(input, record, progress) : afterLosingSource(record, progress);

  // A source that was sealed without a drain had acknowledged records which were never copied.
  const hadUncopied = isSealed(record) && !isDrained(progress.snapshots, record.epoch, record.settings.replicas);
  const lags = progress.snapshots.flatMap(({ measures }) => measures?.lagRecords ?? []);
  const lastLag = lags.length > 0 ? ` (${counted(sum(lags), "record")} at the last report, and any since)` : "";
  const lost = [
    ...(hadUncopied ? [`all that ${standby.name} had acknowledged and not copied${lastLag}`] : []),
    ...(lostRecords > 0 ? [counted(lostRecords, "stranded record")] : []),
    ...(blockedTopics.length > 0 ? [`what it had of ${counted(blockedTopics.length, "topic")} not yet reversed`] : []),
  ];
  const rebuild = { time: timeOf(input.now.ms), cluster: standby.name, lost: lost.join("; ") || NOTHING };
  // The topics are counted and not named, so that one waiver of the rebuild answers for them all.
  const topicsGivenUp = (hadUncopied ? flow.topics.length : 0) + blockedTopics.length;
  return {
    ...record,
    flow: emptyFlow(flow.id + 1, serving, standby.name, flow.lastGeneration),
    stranded: [],
    blockedTopics: undefined,
    identities: { ...record.identities, [standby.name]: identityOf(standby.facts) ?? "" },
    rebuilds: [rebuild, ...(record.rebuilds ?? [])].slice(0, MAX_REBUILDS),
    totals: { ...totals, replacedTopics: totals.replacedTopics + topicsGivenUp },
  };
}

interface Reckoning {
  totals: Totals;
  /** How many stranded records went with the rebuilt side. */
  lostRecords: number;
}

function totalsWithFlow(record: LinkRecord, progress: FlowProgress): Totals {
  return countingAll(record, progress);
}

/** The flow's stranded records are on its target, which now serves, so they need no recovery any more. */
function afterLosingSource(record: LinkRecord, progress: FlowProgress): Reckoning {
  const totals = totalsWithFlow(record, progress);
  const stranded = Math.max(totals.recovered, totals.stranded - sizeOf(unrecoveredRanges(record, progress)));
  return { totals: { ...totals, stranded }, lostRecords: 0 };
}

/** The flow's progress journal went with its target, so the link's last status is all that is left of its counts. */
function afterLosingTarget({ link }: PairedLink, record: LinkRecord, progress: FlowProgress): Reckoning {
  const totals = totalsWithFlow(record, progress);
  const ranges = unrecoveredRanges(record, progress);
  const last = link.status?.records ?? { ...totals, waiting: sizeOf(ranges) };
  const { stranded, recovered, diverted, overtaken, alreadyConsumed, skipped, replacedTopics, repaired, keyless } =
    last;
  // The status does not tell how the lost records were spread over several topics.
  const [only, ...others] = unique(ranges.map(topicOfRange));
  const named = only !== undefined && others.length === 0 ? [{ topic: only, dropped: last.waiting }] : [];
  const kept = {
    stranded,
    recovered,
    diverted,
    overtaken,
    alreadyConsumed,
    skipped,
    replacedTopics,
    repaired,
    keyless,
  };
  return {
    totals: { ...kept, dropped: last.dropped + last.waiting, losses: addLosses(totals.losses, named) },
    lostRecords: last.waiting,
  };
}

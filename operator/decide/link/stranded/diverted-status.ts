import { divertedTopic } from "../../../../brokers/api/model/diverted-topics.ts";
import { splitPartitionId } from "../../../../brokers/api/model/offsets.ts";
import { sum, unlessEmpty } from "../../../../common/collections.ts";
import { counted, listed } from "../../../../common/text.ts";
import { timeOf } from "../../../../common/time.ts";
import { type DivertedStatus, MAX_DIVERTED } from "../../../../crds/schema/diverted.ts";
import type { LinkStatus } from "../../../../crds/schema/link-status.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { DecidedEvent } from "../../model/decision.ts";
import { sideNamed } from "../../model/side.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";
import { isFilling, locateDiverted, orderIdOf } from "./diverted.ts";
import { overtakenAfter } from "./totals.ts";

/** Kubernetes forgets an Event after an hour, so the reminder is repeated sooner than that. */
const REMIND_EVERY_MS = 30 * 60_000;

/**
 * The link's `status.diverted` and `status.overtaken`. Diverted records get an id only while a person may act on them.
 */
export function divertedStatus(input: PairedLink, record: LinkRecord): Pick<LinkStatus, "diverted" | "overtaken"> {
  const { flow, diverted = [] } = record;
  const sides = { source: sideNamed(input.pair, flow.from).facts, target: sideNamed(input.pair, flow.to).facts };
  const shown = diverted.slice(0, MAX_DIVERTED).map(({ topic, state }): DivertedStatus => {
    const location = locateDiverted(topic, sides);
    const isFilled = state !== "held" || !isFilling(record, topic);
    const areBothRead = sides.source !== undefined && sides.target !== undefined;
    const takesOrders = state === "held" && isFilled && !isSealed(record) && areBothRead;
    return {
      topic,
      heldIn: divertedTopic(topic),
      cluster: location?.side === "target" ? flow.to : flow.from,
      records: location && sum(location.topic.bounds.map(({ oldest, end }) => end - oldest)),
      compacted: flow.topics.find(({ name }) => name === topic)?.compacted,
      state: isFilled ? state : "filling",
      id: takesOrders ? location && orderIdOf(flow, topic, location) : undefined,
    };
  });
  const overtaken = overtakenAfter(record, record.stranded, flowProgress(input, record))?.map(
    ({ cluster, partition, offset }) => {
      const { topic, index } = splitPartitionId(partition);
      return { cluster, topic, partition: index, offset };
    },
  );
  return { diverted: unlessEmpty(shown), overtaken };
}

export function divertedEvents(
  { link, now }: PairedLink,
  { diverted = [], overtaken = [], records }: LinkStatus,
): DecidedEvent[] {
  const events: DecidedEvent[] = [];
  const held = diverted
    .filter((it) => it.state === "held" && it.records !== undefined)
    .map(({ records = 0, heldIn, cluster }) => `${counted(records, "record")} in ${heldIn} on ${cluster}`);
  if (held.length > 0) {
    const since = timeOf(now.ms - (now.ms % REMIND_EVERY_MS));
    const message = `Stranded records were diverted, and no consumer of their own topics gets them: ${listed(held)}. See kubectl understudy stranded list ${link.metadata.name}. (Reminder of ${since}.)`;
    events.push({ type: "Warning", reason: "RecordsDiverted", message });
  }
  if (overtaken.length > 0 && records?.waiting === 0) {
    const places = overtaken.map((it) => `offset ${it.offset} of ${it.topic}/${it.partition} on ${it.cluster}`);
    const message = `${counted(records.overtaken ?? overtaken.length, "stranded record")} landed just after a newer record of the same key: ${listed(places)}. Check what the application made of those keys.`;
    events.push({ type: "Warning", reason: "RecordsOvertaken", message });
  }
  return events;
}

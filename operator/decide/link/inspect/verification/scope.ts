import { divertedTopic } from "../../../../../brokers/api/model/diverted-topics.ts";
import { unique } from "../../../../../common/collections.ts";
import { coveredBy } from "../../../../../common/patterns.ts";
import { listed } from "../../../../../common/text.ts";
import type { Finding, VerifyRequest } from "../../../../../crds/schema/verification.ts";
import type { FlowTopic, LinkRecord } from "../../../../../pod-contract/link-record.ts";
import { topicOfRange } from "../../../../../pod-contract/stranded-ranges.ts";
import { sideNamed } from "../../../model/side.ts";
import { flowProgress, type PairedLink } from "../../model/input.ts";
import { modeOf } from "../../modes/modes.ts";
import { pendingRepairs } from "../../risks/repairs.ts";
import { topicsNotLinked } from "../not-linked.ts";

/** One verification of a link that is running. For an active-active link, `input` is its first direction. */
export interface Run {
  input: PairedLink;
  record: LinkRecord;
  asked: VerifyRequest;
}

export function notCompared(message: string, topic?: string): Finding {
  return { result: "unknown", kind: "notCompared", topic, message };
}

/** The linked topics that were asked about. */
export function askedTopics({ record, asked: { topics = ["*"] } }: Run): FlowTopic[] {
  return record.flow.topics.filter(({ name }) => coveredBy(topics, name));
}

/** The topics that the verifier reads: those that were asked about, and the ones with their diverted records. */
export function topicsRead(run: Run): string[] {
  const linked = new Set(run.record.flow.topics.map(({ name }) => name));
  return unique(askedTopics(run).flatMap(({ name }) => [name, divertedTopic(name)])).filter((name) => linked.has(name));
}

/** The topics whose records can be compared now, and a finding for every other that should be. */
export function scopeOf(run: Run): { topics: FlowTopic[]; skipped: Finding[] } {
  const { input, record } = run;
  const { topics: patterns = ["*"] } = run.asked;
  const asked = askedTopics(run);
  const skipped = topicsNotLinked(input, record)
    .filter((name) => coveredBy(patterns, name))
    .map((name) => notCompared(`${name} was not compared, because it has not joined the link.`, name));
  if (asked.length + skipped.length === 0)
    return { topics: [], skipped: [notCompared(`The link has no topic that matches ${listed(patterns)}.`)] };
  if (!modeOf(input.link).copies) return { topics: [], skipped };
  const unable = input.pair.find(({ broker }) => !broker?.traits.hasLogReader);
  if (unable) {
    const why = `the ${unable.broker?.connection.driver} driver of ${unable.name} cannot read them for a verification`;
    return { topics: [], skipped: [notCompared(`No records or positions were compared, because ${why}.`), ...skipped] };
  }

  const recovering = new Set(record.stranded.flatMap((range) => [topicOfRange(range), range.into]));
  const repairing = new Set(pendingRepairs(record.flow, flowProgress(input, record)));
  const { from, to } = record.flow;
  const observed = (on: string, name: string) => sideNamed(input.pair, on).facts?.topics.get(name)?.value;
  const obstacleTo = (topic: FlowTopic): string | undefined => {
    if (recovering.has(topic.name)) return "its stranded records are being recovered";
    if (repairing.has(topic)) return "its repair is still owed";
    // Without the target's retention, a record that it has lost would pass for an expired one.
    return observed(to, topic.name) ? undefined : `it cannot be read on ${to}`;
  };
  const topics = asked.filter((topic) => {
    const { name, partitions } = topic;
    const why = obstacleTo(topic);
    if (why) skipped.push(notCompared(`${name} was not compared, because ${why}. Verify again afterwards.`, name));
    else if ((observed(from, name)?.partitions ?? 0) > partitions) {
      const message = `The partitions of ${name} from ${partitions} on were not compared, because they have not joined the link.`;
      skipped.push(notCompared(message, name));
    }
    return !why;
  });
  return { topics, skipped };
}

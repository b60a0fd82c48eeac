import { partitionId, splitPartitionId } from "../../../../../brokers/api/model/offsets.ts";
import type { Topic } from "../../../../../brokers/api/model/topics.ts";
import { groupBy, isDefined, sum } from "../../../../../common/collections.ts";
import { coveredBy } from "../../../../../common/patterns.ts";
import type { TopicReportRequest, TopicRow } from "../../../../../crds/schema/topic-report.ts";
import type { FlowTopic, LinkRecord } from "../../../../../pod-contract/link-record.ts";
import { topicOfRange } from "../../../../../pod-contract/stranded-ranges.ts";
import { sideNamed } from "../../../model/side.ts";
import type { Assessment } from "../../assess.ts";
import { copierOf } from "../../copiers/choose.ts";
import { flowProgress } from "../../model/input.ts";
import { modeOf } from "../../modes/modes.ts";
import { unrecoveredRanges } from "../../stranded/ranges.ts";
import { sizeOf } from "../../stranded/totals.ts";
import { identityProblem } from "../../topics/identity.ts";
import { topicsNotLinked } from "../not-linked.ts";

type Lag = Pick<TopicRow, "lagRecords" | "lagSeconds" | "problem">;

/** What is not known comes first, then what is not being copied, and then the most records at risk. */
export function byRisk(left: TopicRow, right: TopicRow): number {
  const rank = ({ lagRecords, problem }: TopicRow): number => (lagRecords === undefined ? 2 : problem ? 1 : 0);
  const atRisk = ({ lagRecords = 0, stranded = 0 }: TopicRow): number => lagRecords + stranded;
  return rank(right) - rank(left) || atRisk(right) - atRisk(left) || (left.topic < right.topic ? -1 : 1);
}

/** A row for each topic that one direction of a link copies, or should. */
export function topicRows(assessment: Assessment, { topics = ["*"] }: TopicReportRequest): TopicRow[] {
  const { input, journal } = assessment;
  const { record } = journal;
  if (!record) return [];
  const from = record.serving;
  const stranded = groupBy(unrecoveredRanges(record, flowProgress(input, record)), topicOfRange);
  const lagOf = lagReader(assessment, record);
  const linked = record.flow.topics
    .filter(({ name }) => coveredBy(topics, name))
    .map((topic): TopicRow => {
      const waiting = sizeOf(stranded.get(topic.name) ?? []);
      return { topic: topic.name, from, ...lagOf(topic), ...(waiting > 0 && { stranded: waiting }) };
    });
  const others = topicsNotLinked(input, record)
    .filter((name) => coveredBy(topics, name))
    .map((name): TopicRow => {
      const topic = sideNamed(input.pair, from).facts?.topics.get(name)?.value;
      const lagRecords = topic && sum(topic.bounds.map(({ oldest, end }) => end - oldest));
      return { topic: name, from, lagRecords, problem: "It has not joined the link." };
    });
  return [...linked, ...others];
}

function lagReader({ input, status }: Assessment, record: LinkRecord): (topic: FlowTopic) => Lag {
  const { flow } = record;
  const [source, target] = [sideNamed(input.pair, flow.from).facts, sideNamed(input.pair, flow.to).facts];
  if (!modeOf(input.link).copies) return () => ({ problem: "The link copies no records." });
  if (record.serving !== flow.from) return () => ({ problem: "The link has not reversed yet." });
  if (!source || !target) return () => ({ problem: `${source ? flow.to : flow.from} cannot be read.` });

  const { partitions, snapshots } = flowProgress(input, record);
  // The pods name only the partitions that are furthest behind. The link's own lag bounds that of the others.
  const waiting = snapshots.flatMap(({ uncopied = {} }) => Object.entries(uncopied));
  const waitingByTopic = groupBy(waiting, ([id]) => splitPartitionId(id).topic);
  const byCheckpoints = ({ name, bounds }: Topic): Lag => {
    const ids = bounds.map((_, index) => partitionId(name, index));
    const lags = bounds.map(({ oldest, end }, index) => {
      const id = ids[index] as string;
      return Math.max(0, end - Math.max(oldest, partitions[id]?.next ?? flow.sourceStartOffsets[id] ?? 0));
    });
    const ages = new Map(
      waitingByTopic.get(name)?.map(([id, it]) => [id, Math.ceil((it.measuredMs - it.sinceMs) / 1000)]),
    );
    const { lagSeconds: most } = status;
    const seconds = ids.map((id, index) =>
      lags[index] === 0 ? 0 : most === undefined ? undefined : (ages.get(id) ?? most),
    );
    const blocked = ids.find((id) => partitions[id]?.blocked);
    return {
      lagRecords: sum(lags),
      lagSeconds: seconds.every(isDefined) ? Math.max(0, ...seconds) : undefined,
      problem: blocked && `${blocked} is blocked by a record that ${flow.to} refuses.`,
    };
  };
  const measure = copierOf(input).keepsCheckpoints ? byCheckpoints : byBrokers;
  return (linked) => {
    const topic = source.topics.get(linked.name);
    const changed =
      identityProblem(linked, "Source", flow.from, source) ?? identityProblem(linked, "Target", flow.to, target);
    if (changed || !topic?.value) return { problem: changed?.message ?? topic?.unknown ?? "It cannot be read." };
    return measure(topic.value);
  };
}

/** A topic that the brokers copy to several clusters gets the largest of the backlogs. */
function byBrokers({ replication }: Topic): Lag {
  const peers = [...(replication?.peers.values() ?? [])];
  const backlogs = peers.map(({ connected, backlog }) => (connected ? backlog : undefined));
  const delays = peers.map(({ delaySeconds }) => delaySeconds);
  if (peers.length === 0 || !backlogs.every(isDefined)) return { problem: "The brokers are not connected for it." };
  return {
    lagRecords: Math.max(...backlogs),
    lagSeconds: delays.every(isDefined) ? Math.ceil(Math.max(0, ...delays)) : undefined,
  };
}

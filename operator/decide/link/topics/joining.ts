import type { Topic } from "../../../../brokers/api/model/topics.ts";
import { mapValues } from "../../../../common/collections.ts";
import type { Flow, FlowTopic } from "../../../../pod-contract/link-record.ts";
import { withTopic } from "../lifecycle/flow.ts";
import { holdsRecords, isAlreadyReplicated } from "./identity.ts";
import type { TopicsInput } from "./input.ts";

interface Joining {
  source: Topic;
  target: Topic;
}

function startOf(input: TopicsInput, { source, target }: Joining): FlowTopic["startPolicy"] {
  const { spec, flow, traits, twoWay } = input;
  // The second direction of two starts as the first did, and must not pass over what the target holds.
  if (isAlreadyReplicated(source, input.target) && !(twoWay && holdsRecords(target))) return "attach";
  if (spec.from !== "attach" || flow.lastGeneration === 0) return spec.from ?? traits.defaultStart;
  // A topic that appears later is new, and its first records must not be passed over. One that a person adds to a
  // two-way link with records on both sides is not.
  const isAdded = spec.topics.includes(source.name) && !flow.topics.some(({ name }) => name === source.name);
  return twoWay && isAdded && holdsRecords(source) && holdsRecords(target) ? "attach" : traits.defaultStart;
}

/** `part`, an empty flow, with this topic in it. */
export function joinedPart(input: TopicsInput, part: Flow, joining: Joining): Flow {
  const { spec, flow, traits, twoWay: { opposite } = {} } = input;
  const { source, target } = joining;
  const isNew = !flow.topics.some(({ name }) => name === source.name);
  // The second direction of two starts as the first did, and from that moment.
  const first = isNew
    ? opposite?.topics.find((it) => it.name === source.name && it.targetId === source.id && it.sourceId === target.id)
    : undefined;
  const joined = withTopic(part, source, target, first?.startPolicy ?? startOf(input, joining), traits);
  const ends = spec.restore && source.bounds.map(({ end }) => end);
  return {
    ...joined,
    topics: ends ? joined.topics.map((topic) => ({ ...topic, ends })) : joined.topics,
    sourceStartOffsets:
      first?.startPolicy === "attach"
        ? mapValues(joined.sourceStartOffsets, (_, id) => opposite?.targetStartOffsets[id] ?? 0)
        : joined.sourceStartOffsets,
  };
}

import { partitionId } from "../../../../brokers/api/model/offsets.ts";
import type { Topic } from "../../../../brokers/api/model/topics.ts";
import { mapValues } from "../../../../common/collections.ts";
import type { Flow, FlowTopic } from "../../../../pod-contract/link-record.ts";
import { startOffset, withTopic } from "../lifecycle/flow.ts";
import { hasRecords, isAlreadyReplicated } from "../topics/identity.ts";
import type { Joining, TopicsInput } from "../topics/input.ts";

function startOf(input: TopicsInput, { source, target, isAgain }: Joining): FlowTopic["startPolicy"] {
  const { spec, flow, traits, twoWay } = input;
  if (isAgain && spec.from !== "earliest") return traits.defaultStart;
  // The second direction of an active-active link starts as the first did, and must not skip what its target has.
  if (isAlreadyReplicated(source, input.target) && !(twoWay && hasRecords(target))) return "attach";
  if (spec.from !== "attach" || flow.lastGeneration === 0) return spec.from ?? traits.defaultStart;
  // `attach` is for the topics that the link began with. A topic that appears later is new, and its first records must
  // be copied. The exception is one that a person adds to an active-active link, with copies on both sides.
  const isAdded = spec.topics.includes(source.name) && !flow.topics.some(({ name }) => name === source.name);
  return twoWay && isAdded && hasRecords(source) && hasRecords(target) ? "attach" : traits.defaultStart;
}

/**
 * A new generation marks all that the target has as consumed. The target's last records have not been checked yet, and
 * one of them may be an application's write that exists nowhere else, so the new generation must still check them.
 */
function auditedSoFar({ flow, checkpoints }: TopicsInput, { name, bounds }: Topic): FlowTopic["audited"] {
  const carried = flow.topics.find((it) => it.name === name)?.audited;
  return bounds.map(({ end }, index) => {
    const id = partitionId(name, index);
    const { checked = startOffset(flow.targetStartOffsets, id), driverState } =
      checkpoints?.[id]?.standby ?? carried?.[index] ?? {};
    return checked <= end ? { checked, driverState } : { checked: end };
  });
}

/** Adds a topic to `part`, which is an empty flow from `nextPart`. */
export function joinedPart(input: TopicsInput, part: Flow, joining: Joining): Flow {
  const { spec, flow, traits, twoWay: { opposite } = {} } = input;
  const { source, target, children = [], isAgain } = joining;
  const isNew = !flow.topics.some(({ name }) => name === source.name);
  // The second direction of an active-active link starts with the first one's policy, and from the same moment.
  const first = isNew
    ? opposite?.topics.find((it) => it.name === source.name && it.targetId === source.id && it.sourceId === target.id)
    : undefined;
  const joined = withTopic(part, source, target, first?.startPolicy ?? startOf(input, joining), traits);
  const ends = spec.restore && source.bounds.map(({ end }) => end);
  return {
    ...joined,
    topics: joined.topics.map((topic) => ({
      ...topic,
      ...(ends && { ends }),
      ...(children.length > 0 && { children }),
      ...(isAgain && { audited: auditedSoFar(input, target) }),
    })),
    sourceStartOffsets:
      opposite && first?.startPolicy === "attach"
        ? mapValues(joined.sourceStartOffsets, (_, id) => startOffset(opposite.targetStartOffsets, id))
        : joined.sourceStartOffsets,
  };
}

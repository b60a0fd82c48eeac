import pLimit from "p-limit";
import { allOf } from "../../../common/all-of.ts";
import type { Bounds } from "../../api/broker.ts";
import type { PartitionId } from "../../api/offsets.ts";
import type { KafkaClient } from "../client/client.ts";
import { listBounds, whole } from "../client/offsets.ts";
import type { PartitionWriter } from "../sink/partition-writer.ts";

/** Has every lane look at what became of its partition, so that none has far to read after a failure. Gives the bounds. */
export async function surveyLanes(
  client: KafkaClient,
  lanes: ReadonlyMap<PartitionId, PartitionWriter>,
): Promise<Record<PartitionId, Bounds>> {
  const refs = new Map([...lanes.values()].map(({ logs }) => [logs.into.topic.name, logs.into.topic]));
  const topics = await Promise.all([...refs.values()].map((ref) => client.topic(ref)));
  // Read first, so that the ends can only be later.
  const tails = new Map([...lanes].map(([id, { place }]) => [id, place.tail]));
  const { bounds } = whole(await listBounds(client, topics));
  await allOf(pLimit(16), lanes, async ([id, lane]) => {
    const { oldest = 0, end = 0 } = bounds[id] ?? {};
    lane.place.map.forgetBelow(oldest);
    lane.place.unreplicated = lane.place.unreplicated.filter(({ to }) => to > oldest);
    await lane.survey(end, tails.get(id) ?? 0);
  });
  return bounds;
}

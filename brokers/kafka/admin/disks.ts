import { sum } from "../../../common/collections.ts";
import type { Known } from "../../../common/known.ts";
import { capitalized, messageOf } from "../../../common/text.ts";
import type { Address } from "../../api/model/connection.ts";
import type { BrokerDisks } from "../../api/zones.ts";
import type { KafkaClient } from "../client/client.ts";
import { DESCRIBE_DISKS } from "../protocol/apis.ts";
import { errorId } from "../protocol/errors.ts";

interface RackedBroker extends Address {
  nodeId: number;
  rack: string | null | undefined;
}

/**
 * Every broker's disks. One that is left out could be the one that fills, so then none is given. Kafka does not list a
 * broker that is down, which shows only among the `holders` of replicas.
 */
export async function readDisks(
  client: KafkaClient,
  brokers: RackedBroker[],
  holders: number[],
): Promise<Known<BrokerDisks[]>> {
  const down = holders.find((holder) => !brokers.some(({ nodeId }) => nodeId === holder));
  if (down !== undefined) return { unknown: `Broker ${down} is down, so its disks cannot be read.` };
  const all = await Promise.all(
    brokers.map((broker) =>
      disksOf(client, broker).catch((error): Known<BrokerDisks> => ({ unknown: capitalized(messageOf(error)) })),
    ),
  );
  const unknown = all.find((it) => it.unknown)?.unknown;
  return unknown ? { unknown } : { value: all.flatMap(({ value }) => value ?? []) };
}

async function disksOf(client: KafkaClient, { host, port, nodeId, rack }: RackedBroker): Promise<Known<BrokerDisks>> {
  if (!rack) return { unknown: `Broker ${nodeId} has no rack. Set broker.rack to its zone.` };
  const session = client.session({ host, port }, "audit");
  const untold = { unknown: `Broker ${nodeId} does not report its disks' free space, as Kafka does from 3.3.` };
  if (!(await session.pick(DESCRIBE_DISKS))) return untold;
  // The library's types leave out the null that asks for every topic.
  const { errorCode, results } = await session.call(DESCRIBE_DISKS, null as never);
  if (errorCode !== 0)
    return {
      unknown: `Broker ${nodeId} would not describe its disks (${errorId(errorCode)}). That takes Describe on the cluster.`,
    };
  if (results.some((directory) => directory.errorCode !== 0))
    return { unknown: `Broker ${nodeId} has a log directory that is offline, so what it stores is not known.` };
  if (results.length === 0 || results.some(({ usableBytes }) => usableBytes < 0n)) return untold;
  const replicas = results.flatMap(({ topics }) => topics.flatMap(({ partitions }) => partitions));
  return {
    value: {
      name: `broker ${nodeId}`,
      zone: rack,
      storedBytes: sum(replicas.filter((it) => !it.isFutureKey).map((it) => Number(it.partitionSize))),
      freeBytes: sum(results.map(({ usableBytes }) => Number(usableBytes))),
    },
  };
}

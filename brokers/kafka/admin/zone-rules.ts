import { groupBy, isDefined, unique, unlessEmpty } from "../../../common/collections.ts";
import { listed } from "../../../common/text.ts";
import { few, type ZoneAudit, type ZoneFault } from "../../api/zones.ts";

export interface PartitionPlacement {
  /** The ids of the replicas' brokers. During a reassignment, those that the partition will end with. */
  replicas: number[];
  inSync: number[];
}

export interface TopicPlacement {
  name: string;
  /** The topic's `min.insync.replicas`. Undefined if it cannot be read. */
  minInSync: number | undefined;
  partitions: PartitionPlacement[];
}

/** By id, the rack of each broker that is up. */
export type Racks = ReadonlyMap<number, string | undefined>;

export interface Placement {
  racks: Racks;
  topics: TopicPlacement[];
}

interface Partition extends PartitionPlacement {
  /**
   * How many replicas must be in sync for a write. It is 1 if the setting is unknown, so that no topic is wrongly
   * blamed.
   */
  needed: number;
  racks: Racks;
  isSingleZone: boolean;
}

interface Rule extends Omit<ZoneFault, "topics"> {
  isBrokenBy(partition: Partition): boolean;
}

/**
 * The rules, gravest first. A partition is blamed only for the first that it breaks, as the later ones follow from
 * that.
 */
const RULES: Rule[] = [
  {
    reason: "SingleZone",
    message: "Every broker is in one zone. Add brokers in two more, and reassign the replicas over all three.",
    isBrokenBy: ({ isSingleZone }) => isSingleZone,
  },
  {
    reason: "SingleReplica",
    message: "A partition has one replica, which is lost with its zone. Reassign it to a replica in each zone.",
    isBrokenBy: ({ replicas }) => replicas.length === 1,
  },
  {
    reason: "MinInSyncTooHigh",
    message:
      "min.insync.replicas is not below the number of replicas, so losing any one stops acks=all writes. Lower it, or add a replica in another zone.",
    isBrokenBy: ({ replicas, needed }) => needed >= replicas.length,
  },
  {
    reason: "ReplicasNotSpread",
    message:
      "One zone has so many of a partition's replicas that fewer than min.insync.replicas would be left. Reassign them, one to a zone, adding a zone if there are too few.",
    isBrokenBy: ({ replicas, needed, racks }) => mostLeft(replicas, racks) < needed,
  },
  {
    reason: "ReplicasOutOfSync",
    message:
      "Replicas are down or behind, so losing a zone now would leave fewer than min.insync.replicas in sync. Bring their brokers back, or let them catch up.",
    isBrokenBy: ({ inSync, needed, racks }) =>
      mostLeft(
        inSync.filter((id) => racks.has(id)),
        racks,
      ) < needed,
  },
];

const SHARED_ZONE: Omit<ZoneFault, "topics"> = {
  reason: "ReplicasShareZone",
  message:
    "Replicas share a zone, against the rule of one to a zone, but enough are elsewhere for writes to go on. Reassign them, with no more replicas than zones.",
};

const TWO_ZONES: ZoneFault = {
  reason: "TwoZones",
  topics: [],
  message: "Its controllers need a third zone to keep their majority, and where they are cannot be seen.",
};

const ONE_BROKER =
  "It shows one broker and no rack. A lone broker is lost with its zone; for a hosted service, ask the provider.";

/** Whether acks=all writes to these topics would go on after the loss of any one zone. */
export function judgeZones({ racks, topics }: Placement): ZoneAudit {
  const named = unique([...racks.values()].filter(isDefined)).sort();
  const holders = unique(topics.flatMap(({ partitions }) => partitions.flatMap(({ replicas }) => replicas)));
  const down = holders.filter((id) => !racks.has(id));
  // A gateway such as Event Hubs shows itself as one broker, whatever is behind it.
  if (racks.size === 1 && named.length === 0 && down.length === 0) return { faults: [], unknown: [ONE_BROKER] };

  const rackless = [...racks.keys()].filter((id) => racks.get(id) === undefined);
  const isSingleZone = named.length === 1 && rackless.length + down.length === 0;
  const judged = topics.map(({ name, minInSync = 1, partitions }) => ({
    name,
    broken: new Set(
      partitions
        .filter(({ replicas }) => replicas.length > 0)
        .map((it) => RULES.find((rule) => rule.isBrokenBy({ ...it, needed: minInSync, racks, isSingleZone })))
        .filter(isDefined),
    ),
    sharesZone: partitions.some(({ replicas }) => mostLeft(replicas, racks) < replicas.length - 1),
  }));
  const namesOf = (some: { name: string }[]): string[] => some.map(({ name }) => name).sort();
  const faults = RULES.map((rule) => ({
    reason: rule.reason,
    topics: namesOf(judged.filter(({ broken }) => broken.has(rule))),
    message: rule.message,
  })).filter((it) => it.topics.length > 0);

  const sharing = namesOf(judged.filter(({ broken, sharesZone }) => sharesZone && broken.size === 0));
  const unset = namesOf(topics.filter(({ minInSync }) => minInSync === undefined));
  const hidden = namesOf(topics.filter(({ partitions }) => partitions.some(({ replicas }) => replicas.length === 0)));
  const unplaced = rackless.filter((id) => holders.includes(id));
  const unknown = [
    down.length > 0 && `Brokers that are down do not tell their zone: ${idsOf(down)}.`,
    unplaced.length > 0 && `Brokers have no rack: ${idsOf(unplaced)}. Set broker.rack to each one's zone.`,
    hidden.length > 0 && `It does not show the replicas of ${few(hidden)}.`,
    unset.length > 0 && `It does not show min.insync.replicas of ${few(unset)}.`,
  ].filter((it) => it !== false);
  const remarks = [
    ...(sharing.length > 0 ? [{ ...SHARED_ZONE, topics: sharing }] : []),
    ...(named.length === 2 ? [TWO_ZONES] : []),
  ];
  return { zones: unlessEmpty(named), faults, unknown, remarks };
}

/**
 * How many of these brokers survive the loss of the worst zone. A broker with no known rack counts as alone in its
 * zone.
 */
function mostLeft(ids: number[], racks: Racks): number {
  const zones = groupBy(ids, (id) => racks.get(id) ?? id);
  return ids.length - Math.max(0, ...[...zones.values()].map(({ length }) => length));
}

function idsOf(ids: number[]): string {
  return listed(ids.toSorted((left, right) => left - right).map(String));
}

import { isDefined, unique } from "../../../common/collections.ts";
import { counted } from "../../../common/text.ts";
import { few, type ZoneAudit, type ZoneFault, type ZoneReason } from "../../api/zones.ts";

export interface Quorums {
  ensemble: number;
  write: number;
  ack: number;
}

export interface BookieJournal {
  writes: boolean;
  syncs: boolean;
}

export interface BookieLayout {
  /** Each bookie's rack, by the bookie's id. */
  racks: ReadonlyMap<string, string | undefined>;
  isRackAware: boolean;
  /** How many racks a write quorum must span for a ledger to be created. 1 if Pulsar does not enforce that. */
  enforcedRacks: number;
  /** By topic. Undefined for a topic whose quorums cannot be read. */
  quorums: ReadonlyMap<string, Quorums | undefined>;
  /** By the bookie URLs that the Cluster names. Undefined for a bookie whose settings cannot be read. */
  journals: ReadonlyMap<string, BookieJournal | undefined>;
}

function keysWhere<T>(map: ReadonlyMap<string, T>, isSo: (value: T) => unknown): string[] {
  return [...map].flatMap(([key, value]) => (isSo(value) ? [key] : [])).sort();
}

/** Whether these topics would keep their acknowledged records, and accept more, after the loss of any one rack. */
export function judgeZones({ racks, isRackAware, enforcedRacks, quorums, journals }: BookieLayout): ZoneAudit {
  const zones = unique([...racks.values()].filter(isDefined)).sort();
  const rackless = keysWhere(racks, (rack) => rack === undefined);
  const ofCluster = (isSo: boolean, reason: ZoneReason, message: string): ZoneFault[] =>
    isSo ? [{ reason, topics: [], message }] : [];
  const ofTopics = (isSo: (it: Quorums) => boolean, reason: ZoneReason, message: string): ZoneFault[] => {
    const topics = keysWhere(quorums, (it) => it && isSo(it));
    return topics.length > 0 ? [{ reason, topics, message }] : [];
  };
  const unjournalled = keysWhere(journals, (it) => it && !(it.writes && it.syncs));
  const isSpread = zones.length + rackless.length > 1;
  const bookiesLeft = racks.size - Math.max(0, ...zones.map((zone) => keysWhere(racks, (it) => it === zone).length));

  const faults = [
    ...ofCluster(
      zones.length + rackless.length === 1,
      "SingleZone",
      "Every bookie is in one rack. Add bookies in another zone, and name each one's rack with: pulsar-admin bookies set-bookie-rack",
    ),
    ...ofTopics(
      ({ write }) => write < 2,
      "SingleReplica",
      "The write quorum is 1, so an entry is lost with its bookie's zone. Raise it, and the ack quorum, to 2 or more.",
    ),
    ...ofTopics(
      ({ write, ack }) => ack <= write / 2,
      "AckQuorumTooLow",
      "The ack quorum is no more than half the write quorum, so an acknowledged entry may be in one zone only. Raise it above half.",
    ),
    ...ofTopics(
      ({ ensemble }) => isSpread && bookiesLeft < ensemble,
      "TooFewBookies",
      `Losing the largest rack leaves ${counted(bookiesLeft, "bookie")}, fewer than the ensemble, so writes would stop. Add bookies in other racks, or lower the ensemble.`,
    ),
    ...ofTopics(
      ({ write }) => isSpread && zones.length + rackless.length <= Math.min(write, enforcedRacks),
      "TooFewRacks",
      "Losing a rack leaves fewer than a write quorum must span, so writes would stop. Add a rack, or turn off bookkeeperClientEnforceMinNumRacksPerWriteQuorum.",
    ),
    ...ofCluster(
      !isRackAware,
      "PlacementIgnoresRacks",
      "The brokers choose bookies without regard to racks. Set bookkeeperClientRackawarePolicyEnabled=true.",
    ),
    ...ofCluster(
      unjournalled.length > 0,
      "JournalOff",
      `Entries are acknowledged before they are on disk at ${few(unjournalled)}. Set journalWriteData and journalSyncData to true.`,
    ),
  ];

  const [unread, silent] = [keysWhere(quorums, (it) => !it), keysWhere(journals, (it) => !it)];
  const unknown = [
    racks.size === 0 && "It lists no bookie.",
    rackless.length > 0 && `Bookies have no rack: ${few(rackless)}. Set each one's to its zone.`,
    unread.length > 0 && `It does not show the quorums of ${few(unread)}.`,
    journals.size === 0 &&
      "Brokers do not tell the bookies' journal settings. Name the bookies in spec.pulsar.bookieEndpoints.",
    silent.length > 0 && `The journal's settings cannot be read from ${few(silent)}.`,
  ].filter((it) => it !== false);
  return { zones: zones.length > 0 ? zones : undefined, faults, unknown };
}

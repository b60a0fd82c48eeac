import { coveredBy, isPattern } from "../../../common/patterns.ts";
import { isJournalTopic, isLinkJournalTopic, journalTopic } from "../../api/journal.ts";
import { BrokerError } from "../../api/model/errors.ts";
import { partitionId } from "../../api/model/offsets.ts";
import { few, hasSeveralZones, type ZoneAudit } from "../../api/zones.ts";
import type { KafkaClient } from "../client/client.ts";
import type { Session } from "../connection/session.ts";
import { LIST_REASSIGNMENTS, METADATA } from "../protocol/apis.ts";
import { errorId } from "../protocol/errors.ts";
import { readDisks } from "./disks.ts";
import { readSettings } from "./topics.ts";
import { judgeZones, type TopicPlacement } from "./zone-rules.ts";

const MIN_IN_SYNC = "min.insync.replicas";
const TIMEOUT_MS = 4000;
/**
 * Topics that are always audited: no move runs without the journals, and no consumer commits without the offsets
 * topic.
 */
const RELIED_ON = [journalTopic("control"), journalTopic("progress"), "__consumer_offsets"];

/**
 * Reads where the matching topics' replicas are, and judges whether they would survive the loss of a zone. It takes
 * at most four requests however many topics there are, and one to each broker for its disks, on a channel that no move
 * waits behind.
 */
export function auditZones(client: KafkaClient, patterns: readonly string[]): Promise<ZoneAudit> {
  return client.anyBroker((session) => audit(client, session, patterns), "audit");
}

async function audit(client: KafkaClient, session: Session, patterns: readonly string[]): Promise<ZoneAudit> {
  const wildcards = patterns.filter(isPattern);
  const everything = wildcards.length > 0 ? (await session.call(METADATA, null, false, false)).topics : [];
  const matching = everything.flatMap(({ name, isInternal }) =>
    name && !isInternal && !isJournalTopic(name) && coveredBy(wildcards, name) ? [name] : [],
  );
  // Topics are asked for by name, because a full listing leaves out those that the user may not describe.
  const linked = new Set([...patterns.filter((it) => !isPattern(it) && !isJournalTopic(it)), ...matching]);
  const asked = new Set([...linked, ...patterns.filter(isLinkJournalTopic), ...RELIED_ON]);
  const reply = await session.call(METADATA, [...asked], false, false);
  const existing = reply.topics
    .filter(({ errorCode }) => errorId(errorCode) !== "UNKNOWN_TOPIC_OR_PARTITION")
    .map((topic) => ({ ...topic, name: topic.name ?? "" }));
  const described = existing.filter(({ errorCode }) => errorCode === 0);

  const names = described.map(({ name }) => name);
  const settings = await readSettings(session, names, [MIN_IN_SYNC]);
  // A reassignment ends when its new replicas are in sync, so only a partition that is out of sync can be moving.
  const maybeMoving = described.some(({ partitions }) =>
    partitions.some(({ replicaNodes, isrNodes }) => isrNodes.length < replicaNodes.length),
  );
  const leaving = maybeMoving ? await leavingReplicas(session) : new Map<string, number[]>();
  const topics = described.map(({ name, partitions }): TopicPlacement => {
    const own = settings.get(name);
    const minInSync = Number(own instanceof BrokerError ? undefined : own?.[MIN_IN_SYNC]);
    return {
      name,
      minInSync: minInSync >= 1 ? minInSync : undefined,
      partitions: partitions.map(({ partitionIndex, replicaNodes, isrNodes }) => ({
        replicas: replicaNodes.filter((id) => !leaving?.get(partitionId(name, partitionIndex))?.includes(id)),
        inSync: isrNodes,
      })),
    };
  });

  const judged = judgeZones({
    racks: new Map(reply.brokers.map(({ nodeId, rack }) => [nodeId, rack || undefined])),
    topics,
  });
  const refused = existing.filter(({ name, errorCode }) => errorCode !== 0 && linked.has(name)).map(({ name }) => name);
  const unknown = [
    refused.length > 0 && `It would not describe ${few(refused.sort())}.`,
    !existing.some(({ name }) => linked.has(name)) && "None of the linked topics exists here yet.",
    !leaving && "Replicas are out of sync, and it does not tell whether they are being reassigned.",
  ].filter((it) => it !== false);
  const holders = existing.flatMap(({ partitions }) => partitions.flatMap(({ replicaNodes }) => replicaNodes));
  const disks = hasSeveralZones(judged) ? await readDisks(client, reply.brokers, holders) : undefined;
  return { ...judged, unknown: [...judged.unknown, ...unknown], disks };
}

/**
 * By partition, the replicas that a reassignment will remove, or undefined if the broker does not tell. Metadata
 * lists a moving partition's old and new replicas together, which looks safer than either set is.
 */
async function leavingReplicas(session: Session): Promise<Map<string, number[]> | undefined> {
  if (!(await session.pick(LIST_REASSIGNMENTS))) return undefined;
  const { errorCode, topics } = await session.call(LIST_REASSIGNMENTS, TIMEOUT_MS, null);
  if (errorCode !== 0) return undefined;
  return new Map(
    topics.flatMap(({ name, partitions }) =>
      partitions.map(({ partitionIndex, removingReplicas }) => [partitionId(name, partitionIndex), removingReplicas]),
    ),
  );
}

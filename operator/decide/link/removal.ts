import { keptDivertedTopics } from "../../../brokers/api/model/diverted-topics.ts";
import { isDefined } from "../../../common/collections.ts";
import { DAY_MS } from "../../../common/duration.ts";
import { listed } from "../../../common/text.ts";
import type { LinkStatus } from "../../../crds/schema/link-status.ts";
import type { LinkRecord } from "../../../pod-contract/link-record.ts";
import { keptAfterDeletionMs } from "../../../pod-contract/own-journal.ts";
import { unreadSides } from "../cluster/strimzi/pauses.ts";
import { waiting } from "../model/conditions.ts";
import type { Action, Decision } from "../model/decision.ts";
import { describeAction, describeGrant } from "../model/describe-action.ts";
import { namesSelected } from "../model/observed-topics.ts";
import { mayAnswerSoon } from "../model/removal.ts";
import { revoking } from "../model/rights/ledger.ts";
import { isRestorable, sideNamed } from "../model/side.ts";
import { objectKey } from "../model/site-objects.ts";
import { copierOf } from "./copiers/choose.ts";
import { podObjects, stopPods } from "./copiers/replicator/pods.ts";
import type { LinkJournal, PairedLink } from "./model/input.ts";
import { replicatorRights } from "./rights/reconcile.ts";
import { replicatorGrantsOnJournal, rightsScope } from "./rights/replicator.ts";
import { pauseStrimzi } from "./strimzi.ts";

/** How long a deleted link waits for its cleanup before it goes, and names what is left. */
const GIVE_UP_AFTER_MS = 15_000;
const LEFT_IN_PLACE = "The topics on both clusters, and the link's journal entries, stay.";

/** Cleans up after a link that is being deleted: its pods, and its replicators' grants. No topic is deleted. */
export function removal(
  input: PairedLink,
  journal: LinkJournal,
  deletingForMs: number,
): Pick<Decision<LinkStatus>, "outcome" | "actions" | "deletionMessage"> {
  const { record } = journal;
  const scope = record ? rightsScope(input, record) : scopeWithoutRecord(input);
  const stopping = stopPods(input, undefined);
  const actions = [
    ...stopping,
    ...noteDeletion(input, journal),
    // A pod that is told to stop still has a last checkpoint to write.
    ...(stopping.length === 0 ? closeOwnJournal(input, record) : []),
    ...input.pair.flatMap((side) => replicatorRights(input, undefined, side, scope).actions),
    ...pauseStrimzi(input, undefined),
  ];
  const unread = input.pair.filter(
    ({ site }) => !podObjects(input).every((object) => site.value?.objects.has(objectKey(object))),
  );
  const remains = [
    ...actions.map(describeAction),
    ...input.pair.filter(({ facts }) => !facts).map(({ name }) => `take the replicator's rights on ${name}`),
    ...unread.map(({ name }) => `delete any replicator StatefulSet and Secret at the site of ${name}`),
    ...unreadSides(input.pair).map((name) => `resume any KafkaTopic or KafkaUser that it paused on ${name}`),
  ];
  const mayBeRead = unread.some(({ broker }) => broker) || unreadSides(input.pair).length > 0;
  const canDoMore = actions.length > 0 || input.pair.some(mayAnswerSoon) || mayBeRead;
  const isFinished = !canDoMore || deletingForMs >= GIVE_UP_AFTER_MS;
  return {
    outcome: waiting("Deleting", `Waiting to ${listed(remains)}.`),
    actions,
    deletionMessage: isFinished ? deletionMessage(input, record, remains) : undefined,
  };
}

/** Tells every operator that the link's progress no longer changes, and starts the time after which it is removed. */
function noteDeletion({ now }: PairedLink, { record, agreed, propose }: LinkJournal): Action[] {
  if (!agreed || !record?.ownJournal || record.deletedAtMs !== undefined) return [];
  return propose({ ...record, deletedAtMs: now.ms });
}

/** An archive's progress stays, because restores read it. */
function progressRemoval({ pair }: PairedLink, record: LinkRecord | undefined): string | undefined {
  if (record?.deletedAtMs === undefined || isRestorable(sideNamed(pair, record.flow.to))) return undefined;
  const days = keptAfterDeletionMs(record) / DAY_MS;
  if (days === Number.POSITIVE_INFINITY) return undefined;
  return days > 0 ? `Its checkpoints are removed after ${days} days.` : "Only its progress journal is removed.";
}

function closeOwnJournal(input: PairedLink, record: LinkRecord | undefined): Action[] {
  const topic = record?.ownJournal?.topic;
  if (topic === undefined) return [];
  return input.pair.flatMap((side) => revoking(side.name, replicatorGrantsOnJournal(input, side, topic)));
}

/** The grants on a conflicting link's topics are that link's. */
function scopeWithoutRecord({ link, pair, conflictingLink }: PairedLink): string[] {
  return conflictingLink ? [] : pair.flatMap(({ facts }) => (facts ? namesSelected(facts, link.spec) : []));
}

function deletionMessage(input: PairedLink, record: LinkRecord | undefined, remains: string[]): string {
  const sentences = [LEFT_IN_PLACE, progressRemoval(input, record), copierOf(input).leaves?.(record)];
  if (record?.suspendedGrants)
    sentences.push(`Still suspended on ${record.flow.to}: ${listed(record.suspendedGrants.map(describeGrant))}.`);
  if (record?.stranded.length || record?.blockedTopics?.length)
    sentences.push(`Stranded records on ${record.flow.to} were not all delivered.`);
  const diverted = keptDivertedTopics(record?.diverted);
  if (diverted.length > 0) sentences.push(`Diverted records remain in ${listed(diverted)}.`);
  if (remains.length > 0) sentences.push(`Not done, and left to you: ${listed(remains)}.`);
  return sentences.filter(isDefined).join(" ");
}

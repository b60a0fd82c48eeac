import { unique } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import type { LinkStatus } from "../../../crds/schema/link-status.ts";
import { isRestored, isSealed, mayCopy } from "../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../pod-contract/link-record.ts";
import { directionWorks } from "../credentials/readiness.ts";
import { waiting } from "../model/conditions.ts";
import type { Action, Decision, ReadRequest } from "../model/decision.ts";
import { ownershipOf, underOwnership } from "../model/ownership.ts";
import { takenRightsEvents } from "../model/rights/events.ts";
import { sideNamed } from "../model/side.ts";
import { withArchivedNames, withPrefixedSource } from "./archive/prefix.ts";
import { uncachedReadFor } from "./archive/uncached-read.ts";
import { type Assessment, assessLink } from "./assess.ts";
import { copierOf } from "./copiers/choose.ts";
import { podObjects, stopOwnPods, stopPods } from "./copiers/replicator/pods.ts";
import { withInspections } from "./inspect/inspect.ts";
import { flowProgress, isPaired, type LinkInput, linkJournal, type PairedLink } from "./model/input.ts";
import type { Direction } from "./modes/directions.ts";
import { directionsOf } from "./modes/directions.ts";
import { modeOf } from "./modes/modes.ts";
import { removal } from "./removal.ts";
import { keepReadOnly } from "./rights/read-replica.ts";
import { flowRights } from "./rights/reconcile.ts";
import { recoveryLoginOf } from "./rights/replicator.ts";
import { withLinkConflicts } from "./rivals.ts";
import type { DirectionDecision } from "./status/both-directions.ts";
import { bothDirections } from "./status/both-directions.ts";
import { deleteDivertedTopics, divertedReadRequest, makeDivertedTopics } from "./stranded/diverted.ts";
import { shareDiverted } from "./stranded/diverted-rights.ts";
import { divertedEvents } from "./stranded/diverted-status.ts";
import { legacyReadRequest, makeLegacyTopics } from "./stranded/legacy-diverted.ts";
import { heldWriters, pauseStrimzi } from "./strimzi.ts";
import { spoilsCopies } from "./topic-sync/decide.ts";
import { watchedTopics } from "./topics/selection.ts";

/** Decides a ReplicationLink: its status, what to observe for it, and what to change on the brokers and the sites. */
export function decideLink(observed: LinkInput): Decision<LinkStatus> {
  const input = withPrefixedSource(observed);
  if (!isPaired(input)) return decideWithoutRemote(input);
  const [forth, back] = directionsOf(input.link, input.pair);
  if (!back) {
    const { flow: _, ...decision } = decideDirection(input);
    return withInspections(input, [input], withLinkConflicts(input, [input], decision));
  }
  const inputOf = ({ link, leads }: Direction, other: Direction): PairedLink => {
    const opposite = linkJournal(input.pair, other.link, undefined).record?.flow;
    return { ...input, link, twoWay: { leads, opposite } };
  };
  const both = [inputOf(forth, back), inputOf(back, forth)] as const;
  const decision = bothDirections(input.link, decideDirection(both[0]), decideDirection(both[1]));
  return withInspections(input, both, withLinkConflicts(input, both, decision));
}

function decideWithoutRemote({ link, deletingForMs }: LinkInput): Decision<LinkStatus> {
  const cause = `Remote ${link.spec.remote} does not exist. Apply it or, if it is misspelt, delete this link and apply it again.`;
  return {
    outcome: waiting("RemoteMissing", cause),
    status: { state: "remoteMissing", cause },
    readRequest: { clusters: [] },
    actions: [],
    deletionMessage: deletingForMs === undefined ? undefined : "It never started, and leaves nothing.",
  };
}

function decideDirection(input: PairedLink): DirectionDecision {
  const assessment = assessLink(input);
  const { status, outcome, conditions, journal, copying } = assessment;
  const { link, pair, install, deletingForMs } = input;
  const readRequest = readRequestOf(input, journal.record);
  const ownership = ownershipOf(pair, link.metadata.namespace, install);
  const standsDown = ownership.state === "theirs" || deletingForMs !== undefined;
  const ownPods = standsDown ? stopOwnPods(input) : [];
  const { sourceRetentionMs, retentionHeadroomMs } = copying?.figures ?? {};
  const figures = { sourceRetentionMs, retentionHeadroomMs };
  const flow = journal.record?.flow;
  if (deletingForMs !== undefined) {
    const removing = { status, figures, readRequest, ...removal(input, journal, deletingForMs) };
    return { ...underOwnership(ownership, removing, ownPods), flow };
  }
  const actions = ownership.state === "ours" ? actionsOf(assessment) : [];
  const events = [
    ...takenRightsEvents(pair, actions, "where the link's topics are read-only"),
    ...divertedEvents(input, status),
  ];
  const decision = { status, figures, outcome, conditions, readRequest, actions, events };
  return { ...underOwnership(ownership, decision, ownPods), flow };
}

function readRequestOf(input: PairedLink, record: LinkRecord | undefined): ReadRequest {
  const recovery = record && recoveryLoginOf(input, record);
  return {
    clusters: input.pair.map(({ name }) => name),
    topics: unique([
      ...withArchivedNames(input.link, watchedTopics(input, record)),
      ...(record ? divertedNames(input, record) : []),
    ]),
    uncachedRead: record ? undefined : uncachedReadFor(input.link),
    logins: recovery && [{ on: record.flow.from, login: recovery }],
    kafkaUsers: record && heldWriters(record),
    objects: podObjects(input),
    presumedLost: input.goal?.presumedLost,
  };
}

function divertedNames(input: PairedLink, record: LinkRecord): string[] {
  if (!copierOf(input).keepsCheckpoints || !modeOf(input.link).canFailOver) return [];
  const isLog = input.pair.some(({ broker }) => broker?.traits.keepsConsumedRecords);
  return [...divertedReadRequest(input.link.spec, record), ...legacyReadRequest(record, isLog)];
}

/** The link journals its next record before it does anything that the record calls for. */
function actionsOf({ input, journal, advance }: Assessment): Action[] {
  const isUnusable = !input.remote || input.pair.some(({ problem }) => problem?.reason === "DestinationRefused");
  // A seal must still go on, because a forced move does not depend on why the other side cannot be used.
  if (isUnusable && !isSealed(advance.next)) return stopPods(input, undefined);
  if (!journal.agreed) return journal.repairs;
  const { record } = journal;
  if (advance.next && !sameJson(advance.next, record)) return journal.propose(advance.next);
  if (!record) return [...advance.actions, ...(journal.former ? stopPods(input, undefined) : [])];
  if (input.conflictingLink && !modeOf(input.link).canFailOver && !isRestored(record))
    return stopPods(input, undefined);

  const current = input.pair.filter(({ name }) => journal.current.has(name));
  const rights = current.map((side) => flowRights(input)(record, side));
  const hasRights = rights.filter(({ complete }) => complete).length === 2;
  const diversions = makeLegacyTopics(input.pair, record);
  const guarding = journal.current.has(record.flow.to) ? keepReadOnly(input, record) : [];
  const canRun =
    guarding.length === 0 &&
    mayCopy(record) &&
    hasRights &&
    diversions?.length === 0 &&
    targetTakesCopies(input, record) &&
    directionWorks(input.pair, input.credentials, record.flow.from);
  return [
    ...journal.repairs,
    ...pauseStrimzi(input, record),
    ...guarding,
    ...rights.flatMap(({ actions }) => actions),
    // A read replica's topics are created only after its writers' grants are revoked, or a producer that is retrying
    // would write to them at once.
    ...(guarding.length === 0 ? advance.actions : []),
    ...(diversions ?? []),
    ...current.flatMap((side) => shareDiverted(side, record)),
    ...(hasRights && !isSealed(record) ? divertedTopicChanges(input, record) : []),
    // A login reaches the pods only once it works, so a rotation never stalls them.
    ...(canRun ? copierOf(input).start(input, record) : []),
    ...stopPods(input, isRestored(record) ? undefined : record),
  ];
}

function divertedTopicChanges(input: PairedLink, record: LinkRecord): Action[] {
  if (!record.diverted) return [];
  const progress = flowProgress(input, record);
  return [
    ...makeDivertedTopics(input.pair, record, progress),
    ...deleteDivertedTopics(input.pair, record, progress.snapshots),
  ];
}

/** After a reversal the new target still has the settings that it served with, and some of those would spoil copies. */
function targetTakesCopies({ pair }: PairedLink, { flow }: LinkRecord): boolean {
  const { facts, broker } = sideNamed(pair, flow.to);
  const topics = flow.topics.flatMap(({ name, targetId }) => {
    const topic = facts?.topics.get(name)?.value;
    return topic?.id === targetId ? [topic] : [];
  });
  return !facts || !broker || !topics.some((topic) => spoilsCopies(topic, facts.info, broker.traits));
}

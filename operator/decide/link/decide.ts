import { divertedTopic, keptDivertedTopics } from "../../../brokers/api/diverted-topics.ts";
import { unique } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import { listed } from "../../../common/text.ts";
import type { Link } from "../../../crds/schema/link.ts";
import type { LinkStatus } from "../../../crds/schema/link-status.ts";
import { type FlowTopic, type LinkRecord, linkedTopicNames } from "../../../pod-contract/link-record.ts";
import { directionWorks } from "../credentials/generations.ts";
import { waiting } from "../model/conditions.ts";
import { type Action, type Decision, describeAction, type ReadRequest } from "../model/decision.ts";
import { describeGrant } from "../model/grants.ts";
import { ownershipOf, underOwnership } from "../model/ownership.ts";
import { mayAnswerSoon } from "../model/removal.ts";
import { takenRightsEvents } from "../model/rights-events.ts";
import { sideNamed } from "../model/side.ts";
import { objectKey } from "../model/site-objects.ts";
import { watchedTopics } from "./advance.ts";
import { type Assessment, assessLink } from "./assess.ts";
import { copierOf } from "./copiers/choose.ts";
import { podObjects, stopOwnPods, stopPods } from "./copiers/replicator/pods.ts";
import { linkGoal } from "./goal-bridge.ts";
import { flowProgress, isPaired, type LinkInput, linkJournal, type PairedLink } from "./input.ts";
import { bothWays, legsOf } from "./modes/active-active.ts";
import { modeOf } from "./modes/modes.ts";
import { keepReadOnly } from "./modes/read-replica.ts";
import { recoveryLoginOf, replicatorRights } from "./rights/replicator.ts";
import { deleteDivertedTopics, divertedReadRequest, makeDivertedTopics } from "./stranded/diverted.ts";
import { shareDiverted } from "./stranded/diverted-rights.ts";
import { divertedEvents } from "./stranded/diverted-status.ts";
import { legacyReadRequest, makeLegacyTopics } from "./stranded/legacy-diverted.ts";
import { namesSelected, spoilsCopies } from "./topics/decide.ts";

const GIVE_UP_AFTER_MS = 15_000;
const LEFT_IN_PLACE = "The topics on both clusters, and the link's journal entries, stay.";

export function decideLink(seen: LinkInput): Decision<LinkStatus> {
  seen = { ...seen, goal: seen.plan && seen.pair && linkGoal(seen.pair, seen.plan) };
  if (!isPaired(seen)) {
    const cause = `Remote ${seen.link.spec.remote} does not exist. Apply it or, if it is misspelt, delete this link and apply it again.`;
    const deletionMessage = seen.deletingForMs === undefined ? undefined : "It never started, and leaves nothing.";
    return {
      outcome: waiting("RemoteMissing", cause),
      status: { state: "remoteMissing", cause },
      readRequest: { clusters: [] },
      actions: [],
      deletionMessage,
    };
  }
  const [forth, back] = legsOf(seen.link, seen.pair);
  if (!forth || !back) return decideFlow(seen);
  const decideLeg = (link: Link, other: Link): Decision<LinkStatus> => {
    const { record } = linkJournal(seen.pair, other, undefined);
    return decideFlow({ ...seen, link, opposite: record?.flow });
  };
  return bothWays(decideLeg(forth, back), decideLeg(back, forth));
}

function decideFlow(seen: PairedLink): Decision<LinkStatus> {
  const assessment = assessLink(seen);
  const { status, outcome, findings, journal } = assessment;
  const readRequest = readRequestOf(seen, journal.record);
  const { link, pair, install, deletingForMs } = seen;
  const ownership = ownershipOf(pair, link.metadata.namespace, install);
  const standsDown = ownership.state === "theirs" || deletingForMs !== undefined;
  const ownPods = standsDown ? stopOwnPods(seen) : [];
  if (deletingForMs === undefined) {
    const actions = ownership.state === "ours" ? actionsOf(assessment) : [];
    const events = [
      ...takenRightsEvents(pair, actions, "where the link's topics are read-only"),
      ...divertedEvents(seen, status),
    ];
    return underOwnership(ownership, { status, outcome, findings, readRequest, actions, events }, ownPods);
  }
  const removing = { status, readRequest, ...removal(seen, journal.record, deletingForMs) };
  return underOwnership(ownership, removing, ownPods);
}

function readRequestOf(seen: PairedLink, record: LinkRecord | undefined): ReadRequest {
  const recovery = record && recoveryLoginOf(seen, record);
  return {
    clusters: seen.pair.map(({ name }) => name),
    topics: unique([...watchedTopics(seen, record), ...(record ? divertedNames(seen, record) : [])]),
    logins: recovery && [{ on: record.flow.from, login: recovery }],
    objects: podObjects(seen),
    presumedLost: seen.plan?.spec.presumeLost,
  };
}

function divertedNames(seen: PairedLink, record: LinkRecord): string[] {
  if (!copierOf(seen).keepsCheckpoints || !modeOf(seen.link).canFailOver) return [];
  const isLog = seen.pair.some(({ broker }) => broker?.traits.log);
  return [...divertedReadRequest(seen.link.spec, record), ...legacyReadRequest(record, isLog)];
}

function actionsOf({ seen, journal, advance }: Assessment): Action[] {
  if (!seen.remote || seen.pair.some(({ problem }) => problem?.reason === "DestinationRefused")) {
    // Sealing must still go on: a forced move does not depend on why the other side cannot be used.
    const sealing = advance.next?.sealedBy !== undefined;
    if (!sealing) return stopPods(seen, undefined);
  }
  if (!journal.agreed) return journal.repairs;
  const { record } = journal;
  if (advance.next && !sameJson(advance.next, record)) return journal.propose(advance.next);
  if (!record) return [...advance.actions, ...(journal.former ? stopPods(seen, undefined) : [])];
  if (seen.conflictingLink && !modeOf(seen.link).canFailOver && !record.restore?.done) return stopPods(seen, undefined);

  const scope = rightsScope(seen, record);
  const current = seen.pair.filter(({ name }) => journal.current.has(name));
  const rights = current.map((side) => replicatorRights(seen, record, side, scope));
  const hasRights = rights.filter(({ complete }) => complete).length === 2;
  const diversions = makeLegacyTopics(seen.pair, record);
  const guarding = journal.current.has(record.flow.to) ? keepReadOnly(seen, record) : [];
  const canRun =
    guarding.length === 0 &&
    record.sealedBy === undefined &&
    !record.restore?.done &&
    hasRights &&
    diversions?.length === 0 &&
    targetTakesCopies(seen, record) &&
    directionWorks(seen.pair, seen.credentials, record.flow.from);
  return [
    ...journal.repairs,
    ...guarding,
    ...rights.flatMap(({ actions }) => actions),
    // A producer that is retrying would write to a replica as soon as it exists.
    ...(guarding.length === 0 ? advance.actions : []),
    ...(diversions ?? []),
    ...current.flatMap((side) => shareDiverted(side, record)),
    ...(hasRights && record.sealedBy === undefined ? divertedTopicChanges(seen, record) : []),
    // A login reaches the pods only once it works, so a rotation never stalls them.
    ...(canRun ? copierOf(seen).start(seen, record) : []),
    ...stopPods(seen, record.restore?.done ? undefined : record),
  ];
}

/** The topics on which the link answers for its replicators' rights. */
function rightsScope({ pair }: PairedLink, record: LinkRecord): string[] {
  const target = sideNamed(pair, record.flow.to).facts;
  // A topic that was made again after a finished restore may be another link's, which shares the restore's users.
  const isReplaced = ({ name, targetId }: FlowTopic): boolean =>
    (target?.topics.get(name)?.value?.id ?? targetId) !== targetId;
  if (record.restore?.done) return record.flow.topics.filter((topic) => !isReplaced(topic)).map(({ name }) => name);
  return unique([...linkedTopicNames(record), ...(record.diverted ?? []).map(({ topic }) => divertedTopic(topic))]);
}

function divertedTopicChanges(seen: PairedLink, record: LinkRecord): Action[] {
  if (!record.diverted) return [];
  const progress = flowProgress(seen, record);
  return [
    ...makeDivertedTopics(seen.pair, record, progress),
    ...deleteDivertedTopics(seen.pair, record, progress.snapshots),
  ];
}

/** After a turn, the new target still has the settings that it served with. */
function targetTakesCopies({ pair }: PairedLink, { flow }: LinkRecord): boolean {
  const { facts, broker } = sideNamed(pair, flow.to);
  const topics = flow.topics.flatMap(({ name, targetId }) => {
    const topic = facts?.topics.get(name)?.value;
    return topic?.id === targetId ? [topic] : [];
  });
  return !facts || !broker || !topics.some((topic) => spoilsCopies(topic, facts.info, broker.traits));
}

function removal(
  seen: PairedLink,
  record: LinkRecord | undefined,
  deletingForMs: number,
): Pick<Decision<LinkStatus>, "outcome" | "actions" | "deletionMessage"> {
  const selected = (): string[] =>
    seen.pair.flatMap(({ facts }) => (facts ? namesSelected(facts, seen.link.spec) : []));
  const scope = (record && rightsScope(seen, record)) ?? (seen.conflictingLink ? [] : selected());
  const actions = [
    ...stopPods(seen, undefined),
    ...seen.pair.flatMap((side) => replicatorRights(seen, undefined, side, scope).actions),
  ];
  const unread = seen.pair.filter(
    ({ site }) => !podObjects(seen).every((object) => site.value?.objects.has(objectKey(object))),
  );
  const remains = [
    ...actions.map(describeAction),
    ...seen.pair.filter(({ facts }) => !facts).map(({ name }) => `take the replicator's rights on ${name}`),
    ...unread.map(({ name }) => `delete any replicator StatefulSet and Secret at the site of ${name}`),
  ];
  const more = actions.length > 0 || seen.pair.some(mayAnswerSoon) || unread.some(({ broker }) => broker);
  const undelivered =
    record?.stranded.length || record?.blockedTopics?.length
      ? ` Stranded records on ${record.flow.to} were not all delivered.`
      : "";
  const kept = keptDivertedTopics(record?.diverted);
  const diverted = kept.length > 0 ? ` Diverted records remain in ${listed(kept)}.` : "";
  const withheld = record?.suspendedGrants
    ? ` Still withheld on ${record.flow.to}: ${listed(record.suspendedGrants.map(describeGrant))}.`
    : "";
  const undone = remains.length > 0 ? ` Not done, and left to you: ${listed(remains)}.` : "";
  const copying = copierOf(seen).leaves?.(record) ?? "";
  const finished = !more || deletingForMs >= GIVE_UP_AFTER_MS;
  return {
    outcome: waiting("Deleting", `Waiting to ${listed(remains)}.`),
    actions,
    deletionMessage: finished ? `${LEFT_IN_PLACE}${copying}${withheld}${undelivered}${diverted}${undone}` : undefined,
  };
}

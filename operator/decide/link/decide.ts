import { divertedTopic, keptDivertedTopics } from "../../../brokers/api/diverted-topics.ts";
import { unique } from "../../../common/collections.ts";
import { sameJson } from "../../../common/json.ts";
import { listed } from "../../../common/text.ts";
import type { Link } from "../../../crds/schema/link.ts";
import type { LinkStatus } from "../../../crds/schema/link-status.ts";
import { isRestored, isSealed } from "../../../pod-contract/link-phase.ts";
import { type FlowTopic, type LinkRecord, linkedTopicNames } from "../../../pod-contract/link-record.ts";
import { directionWorks } from "../credentials/generations.ts";
import { waiting } from "../model/conditions.ts";
import { type Action, type Decision, describeAction, type ReadRequest } from "../model/decision.ts";
import { describeGrant } from "../model/grants.ts";
import { namesSelected } from "../model/observed-topics.ts";
import { ownershipOf, underOwnership } from "../model/ownership.ts";
import { mayAnswerSoon } from "../model/removal.ts";
import { takenRightsEvents } from "../model/rights-events.ts";
import { sideNamed } from "../model/side.ts";
import { objectKey } from "../model/site-objects.ts";
import { linkGoal } from "../plan/link-goal.ts";
import { watchedTopics } from "./advance.ts";
import { type Assessment, assessLink } from "./assess.ts";
import { copierOf } from "./copiers/choose.ts";
import { podObjects, stopOwnPods, stopPods } from "./copiers/replicator/pods.ts";
import { flowProgress, isPaired, type LinkInput, linkJournal, type PairedLink } from "./input.ts";
import { bothWays, legsOf } from "./modes/active-active.ts";
import { modeOf } from "./modes/modes.ts";
import { keepReadOnly } from "./modes/read-replica.ts";
import { recoveryLoginOf, replicatorRights } from "./rights/replicator.ts";
import { deleteDivertedTopics, divertedReadRequest, makeDivertedTopics } from "./stranded/diverted.ts";
import { shareDiverted } from "./stranded/diverted-rights.ts";
import { divertedEvents } from "./stranded/diverted-status.ts";
import { legacyReadRequest, makeLegacyTopics } from "./stranded/legacy-diverted.ts";
import { spoilsCopies } from "./topics/decide.ts";

const GIVE_UP_AFTER_MS = 15_000;
const LEFT_IN_PLACE = "The topics on both clusters, and the link's journal entries, stay.";

export function decideLink(input: LinkInput): Decision<LinkStatus> {
  input = { ...input, goal: input.goal ?? (input.plan && input.pair && linkGoal(input.pair, input.plan)) };
  if (!isPaired(input)) {
    const cause = `Remote ${input.link.spec.remote} does not exist. Apply it or, if it is misspelt, delete this link and apply it again.`;
    const deletionMessage = input.deletingForMs === undefined ? undefined : "It never started, and leaves nothing.";
    return {
      outcome: waiting("RemoteMissing", cause),
      status: { state: "remoteMissing", cause },
      readRequest: { clusters: [] },
      actions: [],
      deletionMessage,
    };
  }
  const [forth, back] = legsOf(input.link, input.pair);
  if (!forth || !back) return decideFlow(input);
  const decideLeg = (link: Link, other: Link): Decision<LinkStatus> => {
    const { record } = linkJournal(input.pair, other, undefined);
    return decideFlow({ ...input, link, opposite: record?.flow });
  };
  return bothWays(decideLeg(forth, back), decideLeg(back, forth));
}

function decideFlow(input: PairedLink): Decision<LinkStatus> {
  const assessment = assessLink(input);
  const { status, outcome, findings, journal } = assessment;
  const readRequest = readRequestOf(input, journal.record);
  const { link, pair, install, deletingForMs } = input;
  const ownership = ownershipOf(pair, link.metadata.namespace, install);
  const standsDown = ownership.state === "theirs" || deletingForMs !== undefined;
  const ownPods = standsDown ? stopOwnPods(input) : [];
  if (deletingForMs === undefined) {
    const actions = ownership.state === "ours" ? actionsOf(assessment) : [];
    const events = [
      ...takenRightsEvents(pair, actions, "where the link's topics are read-only"),
      ...divertedEvents(input, status),
    ];
    return underOwnership(ownership, { status, outcome, findings, readRequest, actions, events }, ownPods);
  }
  const removing = { status, readRequest, ...removal(input, journal.record, deletingForMs) };
  return underOwnership(ownership, removing, ownPods);
}

function readRequestOf(input: PairedLink, record: LinkRecord | undefined): ReadRequest {
  const recovery = record && recoveryLoginOf(input, record);
  return {
    clusters: input.pair.map(({ name }) => name),
    topics: unique([...watchedTopics(input, record), ...(record ? divertedNames(input, record) : [])]),
    logins: recovery && [{ on: record.flow.from, login: recovery }],
    objects: podObjects(input),
    presumedLost: input.goal?.presumedLost,
  };
}

function divertedNames(input: PairedLink, record: LinkRecord): string[] {
  if (!copierOf(input).keepsCheckpoints || !modeOf(input.link).canFailOver) return [];
  const isLog = input.pair.some(({ broker }) => broker?.traits.log);
  return [...divertedReadRequest(input.link.spec, record), ...legacyReadRequest(record, isLog)];
}

function actionsOf({ input, journal, advance }: Assessment): Action[] {
  if (!input.remote || input.pair.some(({ problem }) => problem?.reason === "DestinationRefused")) {
    // Sealing must still go on: a forced move does not depend on why the other side cannot be used.
    const sealing = advance.next?.sealedBy !== undefined;
    if (!sealing) return stopPods(input, undefined);
  }
  if (!journal.agreed) return journal.repairs;
  const { record } = journal;
  if (advance.next && !sameJson(advance.next, record)) return journal.propose(advance.next);
  if (!record) return [...advance.actions, ...(journal.former ? stopPods(input, undefined) : [])];
  if (input.conflictingLink && !modeOf(input.link).canFailOver && !isRestored(record))
    return stopPods(input, undefined);

  const scope = rightsScope(input, record);
  const current = input.pair.filter(({ name }) => journal.current.has(name));
  const rights = current.map((side) => replicatorRights(input, record, side, scope));
  const hasRights = rights.filter(({ complete }) => complete).length === 2;
  const diversions = makeLegacyTopics(input.pair, record);
  const guarding = journal.current.has(record.flow.to) ? keepReadOnly(input, record) : [];
  const canRun =
    guarding.length === 0 &&
    !isSealed(record) &&
    !isRestored(record) &&
    hasRights &&
    diversions?.length === 0 &&
    targetTakesCopies(input, record) &&
    directionWorks(input.pair, input.credentials, record.flow.from);
  return [
    ...journal.repairs,
    ...guarding,
    ...rights.flatMap(({ actions }) => actions),
    // A producer that is retrying would write to a replica as soon as it exists.
    ...(guarding.length === 0 ? advance.actions : []),
    ...(diversions ?? []),
    ...current.flatMap((side) => shareDiverted(side, record)),
    ...(hasRights && !isSealed(record) ? divertedTopicChanges(input, record) : []),
    // A login reaches the pods only once it works, so a rotation never stalls them.
    ...(canRun ? copierOf(input).start(input, record) : []),
    ...stopPods(input, isRestored(record) ? undefined : record),
  ];
}

/** The topics on which the link answers for its replicators' rights. */
function rightsScope({ pair }: PairedLink, record: LinkRecord): string[] {
  const target = sideNamed(pair, record.flow.to).facts;
  // A topic that was made again after a finished restore may be another link's, which shares the restore's users.
  const isReplaced = ({ name, targetId }: FlowTopic): boolean =>
    (target?.topics.get(name)?.value?.id ?? targetId) !== targetId;
  if (isRestored(record)) return record.flow.topics.filter((topic) => !isReplaced(topic)).map(({ name }) => name);
  return unique([...linkedTopicNames(record), ...(record.diverted ?? []).map(({ topic }) => divertedTopic(topic))]);
}

function divertedTopicChanges(input: PairedLink, record: LinkRecord): Action[] {
  if (!record.diverted) return [];
  const progress = flowProgress(input, record);
  return [
    ...makeDivertedTopics(input.pair, record, progress),
    ...deleteDivertedTopics(input.pair, record, progress.snapshots),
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
  input: PairedLink,
  record: LinkRecord | undefined,
  deletingForMs: number,
): Pick<Decision<LinkStatus>, "outcome" | "actions" | "deletionMessage"> {
  const selected = (): string[] =>
    input.pair.flatMap(({ facts }) => (facts ? namesSelected(facts, input.link.spec) : []));
  const scope = (record && rightsScope(input, record)) ?? (input.conflictingLink ? [] : selected());
  const actions = [
    ...stopPods(input, undefined),
    ...input.pair.flatMap((side) => replicatorRights(input, undefined, side, scope).actions),
  ];
  const unread = input.pair.filter(
    ({ site }) => !podObjects(input).every((object) => site.value?.objects.has(objectKey(object))),
  );
  const remains = [
    ...actions.map(describeAction),
    ...input.pair.filter(({ facts }) => !facts).map(({ name }) => `take the replicator's rights on ${name}`),
    ...unread.map(({ name }) => `delete any replicator StatefulSet and Secret at the site of ${name}`),
  ];
  const more = actions.length > 0 || input.pair.some(mayAnswerSoon) || unread.some(({ broker }) => broker);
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
  const copying = copierOf(input).leaves?.(record) ?? "";
  const finished = !more || deletingForMs >= GIVE_UP_AFTER_MS;
  return {
    outcome: waiting("Deleting", `Waiting to ${listed(remains)}.`),
    actions,
    deletionMessage: finished ? `${LEFT_IN_PLACE}${copying}${withheld}${undelivered}${diverted}${undone}` : undefined,
  };
}

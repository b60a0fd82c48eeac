import { entryValue } from "../../../../brokers/api/journal.ts";
import { digest } from "../../../../common/json.ts";
import { enclosingPrefix } from "../../../../common/patterns.ts";
import { listed } from "../../../../common/text.ts";
import { selects } from "../../../../common/topic-selection.ts";
import type { Link, LinkSpec } from "../../../../crds/schema/link.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { hasBeenMoved, isSealed } from "../../../../pod-contract/link-phase.ts";
import type { Flow, LinkRecord } from "../../../../pod-contract/link-record.ts";
import { linkRecordKey, linkRecordSchema } from "../../../../pod-contract/link-record.ts";
import { snapshotsOf } from "../../../../pod-contract/progress.ts";
import type { Outcome } from "../../model/conditions.ts";
import { stalled, waiting } from "../../model/conditions.ts";
import { identityOf } from "../../model/identity.ts";
import { hasLookedFor } from "../../model/observed-topics.ts";
import type { BrokerFacts, Side } from "../../model/side.ts";
import { isRestorable, otherSide, sideNamed } from "../../model/side.ts";
import { awaitsUncachedRead } from "../archive/uncached-read.ts";
import { unreadArchive } from "../archive/unread-archive.ts";
import { copierOf } from "../copiers/choose.ts";
import { emptyFlow } from "../lifecycle/flow.ts";
import type { PairedLink } from "../model/input.ts";
import { unreadShared } from "../model/unread-progress.ts";
import { flowTraits, kindOf, modeOf, modeProblem } from "../modes/modes.ts";
import { archivedName } from "../modes/restores.ts";
import { madeUsersGrants } from "../rights/replicator.ts";
import { decideTopics } from "../topic-sync/decide.ts";
import { topicRules } from "../topics/input.ts";
import { identitiesOf } from "../topics/rebuilt.ts";
import { withUnlinkedTopics } from "../topics/unlinked.ts";
import { LOOKING, overlap, progressBehind } from "./obstacles.ts";
import { admitsOwnJournals, firstOwnJournal } from "./own-journal.ts";
import { settingsOf } from "./settings.ts";
import { currentSigners } from "./signers.ts";
import type { Advance } from "./work.ts";

/**
 * The work of a link that has no record yet: check that it can run, create its targets, and make its first record.
 * `former` is the record of an earlier link of this name that had another mode or direction.
 */
export function begin(input: PairedLink, former: LinkRecord | undefined): Advance {
  const { link, pair } = input;
  const { spec } = link;
  const wait = (...problems: Outcome[]): Advance => ({ next: undefined, actions: [], problems });
  const [from, to] = [sideNamed(pair, spec.source), otherSide(pair, spec.source)];
  const objection = specProblem(input, from, to) ?? (former && formerLinkProblem(spec, former));
  if (objection) return wait(objection);
  const traits = flowTraits(link, from, to);
  if (!from.facts || !to.facts || !traits) return wait();
  const [unread] = pair.flatMap((side) => (admitsOwnJournals(side) ? [] : (unreadShared(side) ?? [])));
  const obstacle = otherOriginProblem(link, from, to) ?? progressBehind(unread ?? unreadArchive(input, from.name));
  if (obstacle) return wait(obstacle);
  if (!hasLookedFor(from.facts, spec.topics) || !hasLookedFor(to.facts, spec.topics)) return wait(LOOKING);
  if (awaitsUncachedRead(link, from.facts)) return wait(LOOKING);
  const journalLost = journalLostProblem(input);
  if (journalLost) return wait(journalLost);

  const { flow, actions, problems } = decideTopics({
    spec,
    flow: emptyFlow(firstFlowId(link, [from.facts, to.facts], former), from.name, to.name, 0),
    stranded: [],
    source: from.facts,
    target: to.facts,
    traits,
    ...topicRules(input, from, to),
  });
  const hasTopics = flow.topics.length > 0;
  if (!hasTopics && problems.length === 0) problems.push(nothingMatches(spec));
  // The topics that exist now start together, so that `from: attach` applies to all of them. A read replica's topics
  // are created only once there is a record in which to save their writers' grants.
  const isCreatingTopics = actions.length > 0;
  const waitsForTopics = spec.from === "attach" || (!hasTopics && spec.mode !== "readReplica");
  const isReady = isCreatingTopics ? !waitsForTopics : hasTopics;
  return { next: isReady ? firstRecord(input, flow, former) : undefined, actions, problems };
}

function specProblem(input: PairedLink, from: Side, to: Side): Outcome | undefined {
  const { link, pair, conflictingLink } = input;
  const clusters = pair.map(({ name }) => name);
  if (!clusters.includes(link.spec.source))
    return stalled("InvalidSpec", `spec.source must be one of the Remote's clusters: ${listed(clusters)}.`);
  if (conflictingLink) return overlap(conflictingLink);
  const serving = input.goal?.orders?.serving;
  if (serving !== undefined && serving !== link.spec.source)
    return stalled("SourceIsStandby", `Its FailoverPlan has ${serving} serving. Set spec.source to ${serving}.`);
  return modeProblem(link, from, to) ?? copierOf(input).objection?.(input);
}

function formerLinkProblem(spec: LinkSpec, former: LinkRecord): Outcome | undefined {
  if (hasBeenMoved(former) || isSealed(former)) {
    const message = `A link of this name had mode ${former.mode ?? "standby"}, and has been moved. Give this one another name.`;
    return stalled("ModeChanged", message);
  }
  if (former.mode !== spec.mode || former.restore || spec.restore) return undefined;
  const message = `A link of this name began copying from ${former.flow.from}, and spec.source cannot reverse it. Set it back, or delete the link and use another name.`;
  return stalled("SourceChanged", message);
}

/**
 * A bucket has only a copy of the link record, which never counts as the record. So a link can find an entry under its
 * own key there, left by a link of the same name on another cluster.
 */
function otherOriginProblem(link: Link, from: Side, to: Side): Outcome | undefined {
  if (!isRestorable(to)) return undefined;
  const namesake = entryValue(to.facts?.control.get(linkRecordKey(keyOf(link))), linkRecordSchema);
  if (!namesake || namesake.identities[from.name] === identityOf(from.facts)) return undefined;
  const message = `A link of this name has archived another cluster in ${to.name}. Give each origin a prefix of its own.`;
  return stalled("JournalOfOtherPair", message);
}

/** Grants of the replicators' users show that a link has run here, and it may have been moved since `spec.source` was set. */
function journalLostProblem(input: PairedLink): Outcome | undefined {
  const { link, pair } = input;
  const prefixes = link.spec.topics.map(enclosingPrefix);
  const hasGrantsLeft = (side: Side): boolean =>
    madeUsersGrants(input, side, prefixes).some(({ resource }) => selects(link.spec, resource));
  if (!modeOf(link).canFailOver || !pair.some(hasGrantsLeft)) return undefined;
  const message =
    "Replicator users have rights on these topics and the journals know of no link, so its direction is unknown. Delete this link and apply it again with spec.source naming the side that serves.";
  return stalled("JournalLost", message);
}

/** Higher than the id of any flow that left checkpoints behind, so that those are not taken for this flow's. */
function firstFlowId(link: Link, sides: BrokerFacts[], former: LinkRecord | undefined): number {
  const reported = sides.flatMap(({ progress }) => snapshotsOf(progress, keyOf(link))).map(({ flow }) => flow);
  return 1 + Math.max(former?.flow.id ?? 0, ...reported);
}

function nothingMatches(spec: LinkSpec): Outcome {
  const { source, exclude, restore } = spec;
  const topics = spec.topics.map((name) => archivedName(spec, name));
  const excepted = exclude?.length ? " and is not in spec.exclude" : "";
  const hint = topics.some((it) => it.includes(".*")) ? " A dot stands for itself, and * for any text." : "";
  // A restore is of what the archive has now, so no topic is expected to appear later.
  return (restore ? stalled : waiting)(
    "SourceMissing",
    `No topic on ${source} matches ${listed(topics)}${excepted}.${hint}`,
  );
}

function firstRecord(input: PairedLink, flow: Flow, former: LinkRecord | undefined): LinkRecord {
  const { link, pair } = input;
  const identities = identitiesOf(pair);
  // Each side can be given its first record by a different decision, and both must name the same writers and journal.
  // The seed is still never used twice, since a record is forgotten only together with its clusters' identities.
  const writerSeed = digest([link.metadata.uid, identities, former?.writerSeed]);
  return withUnlinkedTopics(input, {
    ...kindOf(link),
    writerSeed,
    idLayout: 2,
    ownJournal: firstOwnJournal(input, writerSeed, former),
    epoch: 0,
    serving: flow.from,
    phase: { name: "running" },
    signers: currentSigners(input),
    settings: settingsOf(input, undefined),
    identities,
    flow,
    stranded: [],
    suspendedGrants: former?.suspendedGrants,
    upgraded: { topics: [], diversions: [] },
    totals: { stranded: 0, recovered: 0, alreadyConsumed: 0, dropped: 0, skipped: 0, replacedTopics: 0 },
  });
}

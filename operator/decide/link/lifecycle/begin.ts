import { entryValue } from "../../../../brokers/api/journal.ts";
import { digest } from "../../../../common/json.ts";
import { enclosingPrefix } from "../../../../common/patterns.ts";
import { listed } from "../../../../common/text.ts";
import { selects } from "../../../../common/topic-selection.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { type LinkRecord, linkRecordKey, linkRecordSchema } from "../../../../pod-contract/link-record.ts";
import { snapshotsOf } from "../../../../pod-contract/progress.ts";
import { identityOf } from "../../cluster/health.ts";
import { type Outcome, stalled, waiting } from "../../model/conditions.ts";
import { hasLookedFor } from "../../model/observed-topics.ts";
import { isArchive, otherSide, type Side, sideNamed } from "../../model/side.ts";
import type { Advance } from "../advance.ts";
import { copierOf } from "../copiers/choose.ts";
import type { PairedLink } from "../input.ts";
import { flowTraits, kindOf, modeOf, modeProblem } from "../modes/modes.ts";
import { identitiesOf } from "../reversal/rebuilt.ts";
import { madeUsersGrants } from "../rights/replicator.ts";
import { decideTopics, topicRules } from "../topics/decide.ts";
import { withUnlinkedTopics } from "../topics/unlinked.ts";
import { emptyFlow } from "./flow.ts";
import { LOOKING, overlap, progressBehind } from "./obstacles.ts";
import { settingsOf } from "./settings.ts";
import { currentSigners } from "./signers.ts";

/** A link's first record. `former` is what an earlier link of this name left, if that did something else. */
export function begin(input: PairedLink, former: LinkRecord | undefined): Advance {
  const goal = input.goal?.orders;
  const { link, pair } = input;
  const refuse = (...problems: Outcome[]): Advance => ({ next: undefined, actions: [], problems });
  const { spec } = link;
  if (!pair.some(({ name }) => name === spec.source)) {
    return refuse(
      stalled(
        "InvalidSpec",
        `spec.source must be one of the Remote's clusters: ${listed(pair.map(({ name }) => name))}.`,
      ),
    );
  }
  if (input.conflictingLink) return refuse(overlap(input.conflictingLink));
  if (goal && goal.serving !== spec.source) {
    return refuse(
      stalled("SourceIsStandby", `Its FailoverPlan has ${goal.serving} serving. Set spec.source to ${goal.serving}.`),
    );
  }
  const [from, to] = [sideNamed(pair, spec.source), otherSide(pair, spec.source)];
  const objection = modeProblem(link, from, to) ?? copierOf(input).objection?.(input);
  if (objection) return refuse(objection);
  if (former && (former.epoch > 0 || former.sealedBy !== undefined)) {
    const message = `A link of this name had mode ${former.mode ?? "standby"}, and has been moved. Give this one another name.`;
    return refuse(stalled("ModeChanged", message));
  }
  if (former && former.mode === spec.mode && !former.restore && !spec.restore) {
    const message = `A link of this name began copying from ${former.flow.from}, and spec.source cannot turn it. Set it back, or delete the link and use another name.`;
    return refuse(stalled("SourceChanged", message));
  }
  const traits = flowTraits(link, from, to);
  if (!from.facts || !to.facts || !traits) return refuse();
  const namesake = isArchive(to) && entryValue(to.facts.control.get(linkRecordKey(keyOf(link))), linkRecordSchema);
  if (namesake && namesake.identities[from.name] !== identityOf(from.facts)) {
    const message = `A link of this name has archived another cluster in ${to.name}. Give each origin a prefix of its own.`;
    return refuse(stalled("JournalOfOtherPair", message));
  }
  const behind = progressBehind(pair);
  if (behind) return refuse(behind);
  if (!hasLookedFor(from.facts, spec.topics) || !hasLookedFor(to.facts, spec.topics)) return refuse(LOOKING);
  const hasLeftGrants = (side: Side): boolean =>
    madeUsersGrants(input, side, spec.topics.map(enclosingPrefix)).some(({ resource }) => selects(spec, resource));
  if (modeOf(link).canFailOver && pair.some(hasLeftGrants)) {
    const message =
      "Replicator users have rights on these topics and the journals know of no link, so its direction is unknown. Delete this link and apply it again with spec.source naming the side that serves.";
    return refuse(stalled("JournalLost", message));
  }

  // Above any flow that left checkpoints behind, which must not pass for this one's.
  const id =
    1 +
    Math.max(
      former?.flow.id ?? 0,
      ...[from.facts, to.facts].flatMap(({ progress }) => snapshotsOf(progress, keyOf(link)).map(({ flow }) => flow)),
    );
  const empty = emptyFlow(id, from.name, to.name, 0);
  const sides = { source: from.facts, target: to.facts, traits, ...topicRules(input, from, to) };
  const { flow, actions, problems } = decideTopics({ spec, flow: empty, stranded: [], ...sides });
  if (problems.length === 0 && flow.topics.length === 0) {
    const excepted = spec.exclude?.length ? " and is not in spec.exclude" : "";
    const hint = spec.topics.some((it) => it.includes(".*")) ? " A dot stands for itself, and * for any text." : "";
    problems.push(
      waiting("SourceMissing", `No topic on ${from.name} matches ${listed(spec.topics)}${excepted}.${hint}`),
    );
  }
  // The topics that exist now start together, so that `from: attach` holds for all of them. A replica's are made
  // only once there is a record in which to save its writers' rights.
  const waitsForTopics =
    actions.length > 0 && (spec.from === "attach" || (flow.topics.length === 0 && spec.mode !== "readReplica"));
  if (waitsForTopics || flow.topics.length + actions.length === 0) return { next: undefined, actions, problems };
  const totals = { stranded: 0, recovered: 0, alreadyConsumed: 0, dropped: 0, skipped: 0, replacedTopics: 0 };
  return {
    next: withUnlinkedTopics(input, {
      epoch: 0,
      serving: from.name,
      ...kindOf(link),
      suspendedGrants: former?.suspendedGrants,
      writerSeed: digest([link.metadata.uid, input.now.ms]),
      identities: identitiesOf(pair),
      signers: currentSigners(input),
      flow,
      stranded: [],
      upgraded: { topics: [], diversions: [] },
      totals,
      settings: settingsOf(input, undefined),
    }),
    actions,
    problems,
  };
}

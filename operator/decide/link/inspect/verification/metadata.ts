// Compares settings and rights. The operator does that itself, since it has read both from the brokers as their
// administrator, and no replicator has any part in them.
import type { Grant } from "../../../../../brokers/api/access.ts";
import { isDivertedTopic } from "../../../../../brokers/api/model/diverted-topics.ts";
import type { Topic } from "../../../../../brokers/api/model/topics.ts";
import { groupBy } from "../../../../../common/collections.ts";
import { formatDuration } from "../../../../../common/duration.ts";
import { sameJson } from "../../../../../common/json.ts";
import { covers, isPattern } from "../../../../../common/patterns.ts";
import { listed } from "../../../../../common/text.ts";
import type { Finding } from "../../../../../crds/schema/verification.ts";
import { deferredLimits } from "../../../../../pod-contract/purges.ts";
import { managedGrants, managesRights, readsOrWrites } from "../../../model/rights/grants.ts";
import { replicatorsOn } from "../../../model/rights/replicator-users.ts";
import { type BrokerFacts, servesApplications, sideNamed } from "../../../model/side.ts";
import { flowTraits, modeOf } from "../../modes/modes.ts";
import { chosenRetentionMs, mirroredRetentionMs } from "../../topics/retention.ts";
import { askedTopics, notCompared, type Run } from "./scope.ts";

export interface MetadataComparison {
  findings: Finding[];
  /** What is not expected to agree, and so was not compared. */
  notes: string[];
}

export function compareMetadata(run: Run): MetadataComparison {
  const { link, pair, goal } = run.input;
  const { flow, purges } = run.record;
  const [source, target] = [sideNamed(pair, flow.from).facts, sideNamed(pair, flow.to).facts];
  const notes = modeOf(link).copies ? [] : ["The link copies no records, so none were compared."];
  if (!source || !target) {
    const message = `Settings and rights were not compared, because ${source ? flow.to : flow.from} cannot be read.`;
    return { findings: [notCompared(message)], notes };
  }
  if (!pair.every(servesApplications))
    return { findings: [], notes: ["A bucket has no settings or rights that could be compared with a broker's."] };

  const names = askedTopics(run).map(({ name }) => name);
  const purged = names.filter((name) => deferredLimits(purges, name));
  if (purged.length > 0)
    notes.push(`The settings of ${listed(purged)} differ on purpose, as a purge is pending or cancelled.`);
  const hidden = [...source.info.hiddenSettings, ...target.info.hiddenSettings];
  if (hidden.length > 0) notes.push(`The brokers do not show the setting ${listed(hidden)}.`);
  const findings = names.flatMap((name) => {
    const [original, copy] = [source.topics.get(name)?.value, target.topics.get(name)?.value];
    if (original && copy) return purged.includes(name) ? [] : settingFindings(run, original, copy, hidden);
    return [
      notCompared(
        `The settings of ${name} were not compared: it cannot be read on ${original ? flow.to : flow.from}.`,
        name,
      ),
    ];
  });
  const promised = [source, target].every(managesRights) ? goal?.grantsAtPromote?.(flow.to) : undefined;
  if (!promised) notes.push("No plan moves this link's rights, so they were not compared.");
  return { findings: [...findings, ...(promised ? rightFindings(run, source, target, promised) : [])], notes };
}

function settingFindings(
  { input: { link, pair }, record: { flow } }: Run,
  source: Topic,
  target: Topic,
  hidden: string[],
): Finding[] {
  const traits = flowTraits(link, sideNamed(pair, flow.from), sideNamed(pair, flow.to));
  if (!traits) return [];
  const retentionMs =
    chosenRetentionMs({ spec: link.spec, flow }, source, target) || mirroredRetentionMs(traits, source, target);
  const shown = (ms: number | undefined): string | undefined =>
    ms === undefined ? undefined : `${ms} ms (${formatDuration(ms)})`;
  const compared: [name: string, wanted: unknown, actual: unknown][] = [
    ["number of partitions", source.partitions, target.partitions],
    ["retention", shown(retentionMs ?? target.retentionMs), shown(target.retentionMs ?? retentionMs)],
    ...Object.entries(traits.standbySettings(source.settings, target.settings)).map(
      ([name, value]): [string, unknown, unknown] => [name, value, target.settings[name]],
    ),
  ];
  return compared
    .filter(([name, wanted, actual]) => !hidden.includes(name) && !sameJson(wanted, actual))
    .map(([name, wanted, actual]) => ({
      result: "different",
      kind: "setting",
      topic: source.name,
      cluster: flow.to,
      message: `The ${name} of ${source.name} is ${JSON.stringify(actual)} on ${flow.to}, and should be ${JSON.stringify(wanted)}.`,
    }));
}

/** The rights to read or write a linked topic that an application has now, and would not have after a forced move. */
function rightFindings(run: Run, source: BrokerFacts, target: BrokerFacts, promised: readonly Grant[]): Finding[] {
  const { from, to } = run.record.flow;
  const names = new Set(askedTopics(run).flatMap(({ name }) => (isDivertedTopic(name) ? [] : [name])));
  const isReplicator = replicatorsOn(source);
  const rightOf = ({ user, right, detail }: Grant): string => JSON.stringify([user, right, detail]);
  const isOnTopic = (grant: Grant): boolean => grant.kind === undefined && readsOrWrites(grant);
  const held = [...target.rights.grants, ...promised].filter(isOnTopic);
  const byName = new Set(held.map((grant) => rightOf(grant) + grant.resource));
  const byPrefix = groupBy(
    held.filter(({ resource }) => isPattern(resource)),
    rightOf,
  );
  // Where a grant needs a user that the broker lists, only the plan's clients move.
  const movers = source.rights.unlistedUsers ? undefined : new Set(promised.map(({ user }) => user));
  return managedGrants(source)
    .filter((grant) => isOnTopic(grant) && !isReplicator(grant.user) && movers?.has(grant.user) !== false)
    .flatMap((grant): Finding[] => {
      const { user, right, resource } = grant;
      const [key, reached] = [rightOf(grant), isPattern(resource) ? [...names] : [resource]];
      const lacking = reached.filter(
        (name) =>
          names.has(name) &&
          covers(resource, name) &&
          !byName.has(key + name) &&
          !byPrefix.get(key)?.some((it) => covers(it.resource, name)),
      );
      const message = `${user} may ${right} ${listed(lacking)} on ${from}, and a forced move would not let it on ${to}.`;
      return lacking.length > 0
        ? [{ result: "different", kind: "right", topic: lacking[0], cluster: to, message }]
        : [];
    });
}

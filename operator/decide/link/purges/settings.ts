import type { Settings, Topic } from "../../../../brokers/api/model/topics.ts";
import type { Traits } from "../../../../brokers/api/traits.ts";
import { deferredLimits, type TopicPurges } from "../../../../pod-contract/purges.ts";

/** The settings that the target keeps in place of the source's while a lower cap, or compaction, is a pending purge. */
export function keptSettings(purges: TopicPurges[] | undefined, target: Topic | undefined, traits: Traits): Settings {
  const deferred = target && deferredLimits(purges, target.name);
  if (!target || !deferred) return {};
  const { uncappedSettings = {}, uncompactedSettings } = traits;
  // An uncompacted target outgrows its source, so any cap would take keys that the source still has.
  if (deferred.compacts) return { ...uncompactedSettings, ...uncappedSettings };
  if (deferred.capBytes === undefined) return {};
  // A topic that is only compacted may have a cap among its settings, which its next policy would bring into force.
  if (target.purging?.capBytes === undefined) return uncappedSettings;
  return Object.fromEntries(Object.keys(uncappedSettings).map((name) => [name, target.settings[name]]));
}

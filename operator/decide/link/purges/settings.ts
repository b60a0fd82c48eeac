import type { Settings, Topic } from "../../../../brokers/api/model/topics.ts";
import type { Traits } from "../../../../brokers/api/traits.ts";
import { deferredLimits, type TopicPurges } from "../../../../pod-contract/purges.ts";

/**
 * The target's own settings for its cap, to be kept while a lower cap of the source is a pending purge. Otherwise none.
 */
export function keptCap(purges: TopicPurges[] | undefined, target: Topic | undefined, traits: Traits): Settings {
  if (!target || deferredLimits(purges, target.name)?.capBytes === undefined) return {};
  return Object.fromEntries(Object.keys(traits.uncappedSettings ?? {}).map((name) => [name, target.settings[name]]));
}

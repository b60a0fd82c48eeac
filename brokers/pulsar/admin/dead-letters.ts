import type { Replication } from "../../api/model/replication.ts";

/**
 * Those of `names` that Pulsar's clients would choose for a group's dead letters and retries. The policy lives in the
 * consumer, so a topic shows only once it exists, and only under its default name.
 */
export function deadLetterTopics(topic: string, groups: string[], names: string[]): Replication["deadLetterTopics"] {
  return names
    .filter((name) => name.startsWith(`${topic}-`))
    .flatMap((name) => {
      const rest = name.slice(topic.length).replace(/^-partition-\d+/, "");
      const group = groups.find((it) => rest === `-${it}-DLQ` || rest === `-${it}-RETRY`);
      return group === undefined ? [] : [{ name, group }];
    });
}

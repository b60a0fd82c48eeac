import type { Replication } from "../../api/model/replication.ts";

/**
 * The topics among `names` that Pulsar's clients would use for a group's dead letters and retries. Only the consumer
 * knows its policy, so such a topic is found only once it exists, and only under its default name.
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

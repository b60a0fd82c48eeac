import { covers } from "./patterns.ts";
import { OWN_TOPICS } from "./topic-selection.ts";

/**
 * Kafka Streams names the topics that it makes for itself `<application.id>-<name>-<suffix>`, and
 * the name is all that marks them: the broker keeps no flag.
 */

/** A foreign-key join's two topics are repartition topics under other suffixes. */
const REPARTITION =
  /^.+-.+-(repartition|subscription-(registration|response)-topic)$|^.+-KTABLE-FK-JOIN-SUBSCRIPTION-(REGISTRATION|RESPONSE)-\d+-topic$/;
const CHANGELOG = /^.+-.+-changelog$/;

/** Records in transit between two stages of a Streams application, which purges them once it has processed them. */
export function isRepartitionTopic(name: string): boolean {
  return REPARTITION.test(name) && !covers(OWN_TOPICS, name);
}

/** The backup of one of a Streams application's state stores. */
export function isChangelogTopic(name: string): boolean {
  return CHANGELOG.test(name) && !covers(OWN_TOPICS, name);
}

/** Whether the topic is part of a Streams application's state, and so only makes sense together with its input positions. */
export function isStreamsInternalTopic(name: string): boolean {
  return isRepartitionTopic(name) || isChangelogTopic(name);
}

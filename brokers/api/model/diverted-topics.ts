import { digest } from "../../../common/json.ts";

const PREFIX = "understudy.stranded.";
/** The longest name that every broker allows. */
const MAX_NAME = 200;
/** The longest name that a link takes, since the first release appended `.stranded` to a topic's name. */
export const MAX_TOPIC_NAME = 191;
const DIGEST_CHARACTERS = 12;

/** The topic to which the stranded records of `topic` are diverted when they cannot be delivered to `topic` itself. */
export function divertedTopic(topic: string): string {
  const name = PREFIX + topic;
  if (name.length <= MAX_NAME) return name;
  return name.slice(0, MAX_NAME - DIGEST_CHARACTERS) + digest(topic, DIGEST_CHARACTERS);
}

export function isDivertedTopic(name: string): boolean {
  return name.startsWith(PREFIX);
}

/** The topic to which the first release diverted a topic's stranded records. */
export function legacyDivertedTopic(topic: string): string {
  return `${topic}.stranded`;
}

/** The topics of diverted records that a link copies besides the application's. */
export function keptDivertedTopics(diverted: readonly { topic: string; state: string }[] = []): string[] {
  return diverted.filter(({ state }) => state !== "removing").map(({ topic }) => divertedTopic(topic));
}

import { digest } from "../../common/json.ts";

const PREFIX = "understudy.stranded.";
/** The longest name that every broker allows. */
const MAX_NAME = 200;
const DIGEST_CHARACTERS = 12;

/** Where the stranded records of `topic` go when they cannot go to the topic itself. */
export function divertedTopic(topic: string): string {
  const name = PREFIX + topic;
  if (name.length <= MAX_NAME) return name;
  return name.slice(0, MAX_NAME - DIGEST_CHARACTERS) + digest(topic, DIGEST_CHARACTERS);
}

export function isDivertedTopic(name: string): boolean {
  return name.startsWith(PREFIX);
}

/** Where the first release diverted them. */
export function legacyDivertedTopic(topic: string): string {
  return `${topic}.stranded`;
}

/** The topics of diverted records that a link copies besides the application's. */
export function keptDivertedTopics(diverted: readonly { topic: string; state: string }[] = []): string[] {
  return diverted.filter(({ state }) => state !== "removing").map(({ topic }) => divertedTopic(topic));
}

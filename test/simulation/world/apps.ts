import type { Grant } from "../../../brokers/api/access.ts";
import { mapValues } from "../../../common/collections.ts";
import { required } from "../../../common/required.ts";
import type { Random } from "../../virtual-time/random.ts";

export const NAMESPACE = "dr";
export const CONSUMERS = 3;
export const QUEUE_PARTITIONS = 3;
/** The user of another controller. */
export const RIVAL = "rival";
export const DIVERTED_PREFIX = "understudy.stranded.";

/**
 * One application. Its name is also that of its user, its plan and its alias, and begins the names of its topics,
 * groups and workloads.
 */
export interface App {
  name: string;
  password: string;
  /** By link, the patterns of its topics. */
  links: Record<string, string[]>;
  /** By name, the partitions of the topics that it begins with. */
  topics: Record<string, number>;
  groups: string[];
  usesTransactions: boolean;
}

export const isCompacted = (topic: string): boolean => topic.endsWith(".state");
export const workerOf = ({ name }: App): string => `${name}-worker`;

export function appOf(apps: App[], topicOrGroup: string): App | undefined {
  return apps.find(({ name }) => topicOrGroup.startsWith(name));
}

export function linkOf({ links }: App, topic: string): string {
  const isMatch = (pattern: string): boolean => topic.startsWith(pattern.replace("*", ""));
  return required(
    Object.keys(links).find((link) => links[link]?.some(isMatch)),
    `the link of ${topic}`,
  );
}

export function drawApp(name: string, random: Random): App {
  const [orders, state, events] = [`${name}.orders`, `${name}.state`, `${name}.events-`];
  const topics = { [orders]: random.pick([1, 2, 2, 3]) };
  if (random.chance(0.5)) topics[state] = random.pick([1, 2]);
  const isSplit = random.chance(0.25);
  const links = isSplit
    ? { [name]: Object.keys(topics), [`${name}-events`]: [`${events}*`] }
    : { [name]: [`${name}.*`] };
  if (isSplit) topics[`${events}0`] = 1;
  const groups = random.chance(0.3) ? [`${name}-0`, `${name}-1`] : [`${name}-0`];
  return { name, password: `the password of ${name}`, links, topics, groups, usesTransactions: random.chance(0.4) };
}

/** A queue has one set of consumers, and at least three partitions. */
export function asQueueApp(app: App): App {
  const names = Object.keys(app.topics).filter((topic) => !isCompacted(topic));
  const links = mapValues(app.links, (patterns) => patterns.filter((pattern) => !isCompacted(pattern)));
  const topics = Object.fromEntries(names.map((topic) => [topic, QUEUE_PARTITIONS]));
  return { ...app, links, topics, groups: app.groups.slice(0, 1), usesTransactions: false };
}

export function grantsOf({ name: user, links }: App): Grant[] {
  const onTopics = Object.values(links)
    .flat()
    .flatMap((resource) => (["read", "write"] as const).map((right) => ({ user, right, resource })));
  const resource = `${user}-*`;
  return [
    ...onTopics,
    { user, right: "read", kind: "group", resource },
    { user, right: "write", kind: "transactionalId", resource },
  ];
}

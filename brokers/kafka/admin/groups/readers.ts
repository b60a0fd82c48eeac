import { coveredBy } from "../../../../common/patterns.ts";
import type { KafkaClient } from "../../client/client.ts";
import { fetchCommits } from "./commits.ts";
import { atEachCoordinator } from "./coordinators.ts";
import { describeMembers } from "./members.ts";

/**
 * The groups whose members are reading the matching topics now. A group that is rebalancing does not show its topics,
 * so its committed offsets stand in for them.
 */
export function readersOf(client: KafkaClient, patterns: readonly string[]): Promise<string[]> {
  const isWanted = (topic: string): boolean => coveredBy(patterns, topic);
  return atEachCoordinator(client, "admin", async (session, groups) => {
    const live = [...(await describeMembers(session, groups))].filter(([, { hasMembers }]) => hasMembers);
    const unsure = live.filter(([, { topics }]) => topics.length === 0).map(([name]) => name);
    const { commits } = await fetchCommits(session, unsure, isWanted, false);
    return live
      .filter(([name, { topics }]) => topics.some(isWanted) || Object.keys(commits.get(name) ?? {}).length > 0)
      .map(([name]) => name);
  });
}

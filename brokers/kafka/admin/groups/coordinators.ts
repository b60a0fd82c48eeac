// Finds groups, and the brokers that coordinate them. Only a group's coordinator can tell its members and offsets.

import { coveredBy } from "../../../../common/patterns.ts";
import { required } from "../../../../common/required.ts";
import type { Address } from "../../../api/model/connection.ts";
import type { Channel, KafkaClient } from "../../client/client.ts";
import type { Session } from "../../connection/session.ts";
import { FIND_COORDINATOR, FIND_COORDINATORS, LIST_GROUPS } from "../../protocol/apis.ts";
import { check, kafkaError } from "../../protocol/errors.ts";
import type { ListedGroup } from "./members.ts";

/** The groups that this broker coordinates, and that the user may describe. */
export async function listGroupsAt(session: Session, patterns: readonly string[]): Promise<ListedGroup[]> {
  const reply = await session.call(LIST_GROUPS, [], []);
  check([reply], "list the consumer groups");
  return reply.groups
    .filter(({ groupId }) => coveredBy(patterns, groupId))
    .map(({ groupId, protocolType }) => ({ name: groupId, protocol: protocolType }));
}

/** Calls `read` for each broker, with the groups that it coordinates. */
export async function atEachCoordinator<T>(
  client: KafkaClient,
  channel: Channel,
  read: (session: Session, groups: ListedGroup[]) => Promise<T[]>,
): Promise<T[]> {
  const readAt = async (broker: Address): Promise<T[]> => {
    const session = client.session(broker, channel);
    return read(session, await listGroupsAt(session, ["*"]));
  };
  return (await Promise.all((await client.layout([])).brokers.map(readAt))).flat();
}

/** The coordinators of many groups, in one request where the broker can take that. `failures` has the other groups. */
export async function findCoordinators(
  client: KafkaClient,
  groups: string[],
): Promise<{ coordinators: Map<string, Address>; failures: Map<string, unknown> }> {
  const [coordinators, failures] = [new Map<string, Address>(), new Map<string, unknown>()];
  const ask = async (session: Session): Promise<(Address & { key: string; errorCode: number })[]> => {
    if (await session.pick(FIND_COORDINATORS)) return (await session.call(FIND_COORDINATORS, 0, groups)).coordinators;
    const askOne = async (key: string): ReturnType<typeof ask> =>
      (await session.call(FIND_COORDINATOR, 0, [key])).coordinators.map((it) => ({ ...it, key }));
    return (await Promise.all(groups.map(askOne))).flat();
  };
  try {
    const answers = new Map((groups.length > 0 ? await client.anyBroker(ask) : []).map((it) => [it.key, it]));
    for (const group of groups) {
      const answer = required(answers.get(group), `the coordinator of group ${group}`);
      if (answer.errorCode === 0) coordinators.set(group, answer);
      else failures.set(group, kafkaError(answer.errorCode, `find the coordinator of group ${group}`));
    }
  } catch (error) {
    for (const group of groups) if (!coordinators.has(group)) failures.set(group, error);
  }
  return { coordinators, failures };
}

export async function findCoordinator(client: KafkaClient, group: string): Promise<Address> {
  const { coordinators } = await client.anyBroker((session) => session.call(FIND_COORDINATOR, 0, [group]));
  check(coordinators, `find the coordinator of group ${group}`);
  return required(coordinators[0], `the coordinator of group ${group}`);
}

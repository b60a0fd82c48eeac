import { getOrCreate } from "../../../common/collections.ts";
import type { Address } from "../../api/model/connection.ts";
import { type Commits, commit, type FetchedCommits, fetchCommits } from "../admin/groups/commits.ts";
import { atEachCoordinator, findCoordinator, findCoordinators } from "../admin/groups/coordinators.ts";
import type { KafkaClient } from "../client/client.ts";
import { nameOf } from "../client/layout.ts";
import { LIST_GROUP_STATES } from "../protocol/apis.ts";
import { check } from "../protocol/errors.ts";

/** Reads and commits groups' offsets on the standby, remembering which broker coordinates each. */
export class StandbyGroups {
  readonly #client: KafkaClient;
  readonly #coordinators = new Map<string, Address>();

  constructor(client: KafkaClient) {
    this.#client = client;
  }

  /** The name of every group that the user may describe. */
  names(): Promise<string[]> {
    return atEachCoordinator(this.#client, "admin", async (_, groups) => groups.map(({ name }) => name));
  }

  /** The groups that their coordinators say have no members. A broker before Kafka 2.6 does not say, and names none. */
  async withoutMembers(): Promise<Set<string>> {
    const listAt = async (broker: Address): Promise<string[]> => {
      const session = this.#client.session(broker);
      if (!(await session.pick(LIST_GROUP_STATES))) return [];
      const reply = await session.call(LIST_GROUP_STATES, [], []);
      check([reply], "list the consumer groups");
      return reply.groups.filter(({ groupState }) => groupState === "Empty").map(({ groupId }) => groupId);
    };
    const { brokers } = await this.#client.layout([]);
    return new Set((await Promise.all(brokers.map(listAt))).flat());
  }

  /** Reads the groups' offsets in the `wanted` topics, with one request to each coordinator. */
  async read(names: string[], wanted: (topic: string) => boolean): Promise<FetchedCommits> {
    const unknown = names.filter((name) => !this.#coordinators.has(name));
    const found = await findCoordinators(this.#client, unknown);
    for (const [name, address] of found.coordinators) this.#coordinators.set(name, address);
    const all: FetchedCommits = { commits: new Map(), failures: found.failures };
    const byCoordinator = new Map<string, { address: Address; groups: string[] }>();
    for (const name of names) {
      const address = this.#coordinators.get(name);
      if (address) getOrCreate(byCoordinator, nameOf(address), () => ({ address, groups: [] })).groups.push(name);
    }
    const readAt = async ({ address, groups }: { address: Address; groups: string[] }): Promise<void> => {
      try {
        const { commits, failures } = await fetchCommits(this.#client.session(address), groups, wanted, false);
        for (const [name, own] of commits) all.commits.set(name, own);
        for (const [name, error] of failures) all.failures.set(name, error);
      } catch (error) {
        for (const name of groups) all.failures.set(name, error);
      }
    };
    await Promise.all([...byCoordinator.values()].map(readAt));
    // A failure may mean that the coordinator has moved, so it is looked up again next time.
    for (const name of all.failures.keys()) this.forget(name);
    return all;
  }

  forget(name: string): void {
    this.#coordinators.delete(name);
  }

  async commit(name: string, commits: Commits): Promise<void> {
    const coordinator = this.#coordinators.get(name) ?? (await findCoordinator(this.#client, name));
    await commit(this.#client.session(coordinator), name, commits);
  }
}

import { unique } from "../../../common/collections.ts";
import type { Address, Bounds } from "../../broker.ts";
import { BrokerError, hasCode } from "../../errors.ts";
import { type PartitionId, partitionId, splitPartitionId } from "../../offsets.ts";
import { assignedTopics, type Commits, fetchCommits, findCoordinator, listGroups } from "../admin/groups.ts";
import type { KafkaClient } from "../wire/client.ts";
import type { TopicLayout } from "../wire/layout.ts";

/** Reads the positions of the groups that use a link's topics. */
export class GroupPositions {
  readonly #client: KafkaClient;
  readonly #patterns: readonly string[];
  #known: string[] = [];

  constructor(client: KafkaClient, patterns: readonly string[]) {
    this.#client = client;
    this.#patterns = patterns;
  }

  /**
   * A partition that a group has not committed on gets its oldest offset. Left without one on the standby, the group
   * could reset to the end there and pass over copies.
   */
  async read(
    topics: TopicLayout[],
    bounds: Record<PartitionId, Bounds>,
    stable: boolean,
  ): Promise<Map<string, Commits>> {
    if (this.#patterns.length === 0) return new Map();
    const [lists] = await Promise.all([listGroups(this.#client, this.#patterns), this.#checkRights()]);
    // A group whose coordinator is down is in no list, and must not pass for deleted.
    for (const name of this.#known.filter((it) => !lists.some(({ names }) => names.includes(it)))) {
      lists.push({ coordinator: await findCoordinator(this.#client, name), names: [name] });
    }
    const positions = new Map<string, Commits>();
    const readAt = async (coordinator: Address, names: string[]): Promise<void> => {
      const session = this.#client.session(coordinator);
      const [commits, assigned] = await Promise.all([
        fetchCommits(
          session,
          names,
          topics.map(({ name }) => name),
          stable,
        ),
        assignedTopics(session, names),
      ]);
      for (const [group, own] of commits) {
        const used = unique([
          ...Object.keys(own).map((id) => splitPartitionId(id).topic),
          ...(assigned.get(group) ?? []),
        ]);
        for (const { name, leaders } of topics.filter((topic) => used.includes(topic.name))) {
          for (const id of leaders.map((_, index) => partitionId(name, index)))
            own[id] ??= { offset: bounds[id]?.oldest ?? 0, metadata: null };
        }
        if (Object.keys(own).length > 0) positions.set(group, own);
      }
    };
    await Promise.all(lists.map(({ coordinator, names }) => readAt(coordinator, names)));
    this.#known = [...positions.keys()];
    return positions;
  }

  /** A listing leaves out, without a word, the groups that the user may not describe. */
  async #checkRights(): Promise<void> {
    const probe = (pattern: string): Promise<unknown> =>
      findCoordinator(this.#client, pattern.replace(/\*$/, "understudy-probe")).catch((error: unknown) => {
        if (!hasCode(error, "forbidden")) return;
        const { username } = this.#client.login;
        throw new BrokerError(
          "forbidden",
          `${username} may not describe the groups ${pattern}. Allow it, or narrow spec.groups.`,
        );
      });
    await Promise.all(this.#patterns.map(probe));
  }
}

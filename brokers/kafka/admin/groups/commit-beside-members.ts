import { setTimeout as sleep } from "node:timers/promises";
import type { Address } from "../../../api/model/connection.ts";
import type { KafkaClient } from "../../client/client.ts";
import type { Session } from "../../connection/session.ts";
import {
  ADD_OFFSETS_TO_TRANSACTION,
  COMMIT_OFFSETS_IN_TRANSACTION,
  END_TRANSACTION,
  FIND_COORDINATOR,
  INIT_PRODUCER_ID,
} from "../../protocol/apis.ts";
import { check, errorId } from "../../protocol/errors.ts";
import { byTopic, type Commits } from "./commits.ts";

const TRANSACTIONAL_ID = "understudy.positions";
const TRANSACTION_COORDINATOR = 1;
/** A consumer's fetch of its offsets waits for the transaction, so one that is abandoned must end soon. */
const TRANSACTION_TIMEOUT_MS = 5000;
const NOT_YET = ["CONCURRENT_TRANSACTIONS", "COORDINATOR_NOT_AVAILABLE", "COORDINATOR_LOAD_IN_PROGRESS"];
const RETRY = { times: 20, afterMs: 50 };

/**
 * Commits for a group that has members, which Kafka allows a non-member to do only inside a transaction. A member
 * that is later assigned one of these partitions starts there. `read` supplies the offsets, and is called at the last
 * moment, since the members commit too.
 */
export async function commitBesideMembers(
  client: KafkaClient,
  groupCoordinator: Session,
  group: string,
  read: () => Promise<Commits>,
): Promise<void> {
  const what = `commit the offsets of group ${group} in the transaction ${TRANSACTIONAL_ID}`;
  const coordinator = await persist(what, async () => {
    const found = await client.anyBroker((it) =>
      it.call(FIND_COORDINATOR, TRANSACTION_COORDINATOR, [TRANSACTIONAL_ID]),
    );
    return found.coordinators[0] as Address & { errorCode: number };
  });
  const session = client.session(coordinator, "audit");
  const { producerId, producerEpoch } = await persist(what, () =>
    session.call(INIT_PRODUCER_ID, TRANSACTIONAL_ID, TRANSACTION_TIMEOUT_MS, -1n, -1),
  );
  const producer = [producerId, producerEpoch] as const;
  await persist(what, () => session.call(ADD_OFFSETS_TO_TRANSACTION, TRANSACTIONAL_ID, ...producer, group));
  const topics = byTopic(await read());
  const reply = await groupCoordinator.call(
    COMMIT_OFFSETS_IN_TRANSACTION,
    TRANSACTIONAL_ID,
    group,
    ...producer,
    -1,
    "",
    null,
    topics,
  );
  await persist(what, () => session.call(END_TRANSACTION, TRANSACTIONAL_ID, ...producer, true));
  check(
    reply.topics.flatMap(({ partitions }) => partitions),
    what,
  );
}

/** Asks again while the coordinator is starting, or is still ending the transaction before. */
async function persist<Reply extends { errorCode: number }>(what: string, ask: () => Promise<Reply>): Promise<Reply> {
  let reply = await ask();
  for (let left = RETRY.times; left > 0 && NOT_YET.includes(errorId(reply.errorCode)); left--) {
    await sleep(RETRY.afterMs);
    reply = await ask();
  }
  check([reply], what);
  return reply;
}

// The calls about transactions.
import {
  ADD_OFFSETS_TO_TRANSACTION,
  COMMIT_OFFSETS_IN_TRANSACTION,
  DESCRIBE_TRANSACTIONS,
  END_TRANSACTION,
  INIT_PRODUCER_ID,
  LIST_TRANSACTIONS,
} from "../../../brokers/kafka/protocol/apis.ts";
import { attempt, outcomeOf, Refusal } from "../refusal.ts";
import type { TransactionalProducer } from "../state/transactions.ts";
import { type Caller, checkCoordinated, serve, UNTHROTTLED } from "./call.ts";
import { checkCommit, commitEach } from "./groups.ts";

const NO_IDENTITY = { producerId: -1n, producerEpoch: -1 };

const checkWritable = (caller: Caller, id: string): void => checkCoordinated(caller, "WRITE", "TRANSACTIONAL_ID", id);

const initProducerId = serve(INIT_PRODUCER_ID, (caller, id, timeoutMs) => ({
  ...UNTHROTTLED,
  ...attempt(NO_IDENTITY, () => {
    if (!id) return caller.state.transactions.newProducer();
    checkWritable(caller, id);
    return caller.state.transactions.init(id, timeoutMs);
  }),
}));

const addOffsets = serve(ADD_OFFSETS_TO_TRANSACTION, (caller, id, producerId, producerEpoch, group) => ({
  ...UNTHROTTLED,
  ...outcomeOf(() => {
    checkWritable(caller, id);
    caller.state.acls.require(caller.user, "READ", "GROUP", group);
    caller.state.transactions.begin(id, { producerId, producerEpoch }).groups.add(group);
  }),
}));

const commitOffsets = serve(
  COMMIT_OFFSETS_IN_TRANSACTION,
  (caller, id, group, producerId, producerEpoch, _generation, _memberId, _instanceId, topics) =>
    commitEach(topics, (position) => {
      const { acls, transactions, groups } = caller.state;
      acls.require(caller.user, "WRITE", "TRANSACTIONAL_ID", id);
      checkCommit(caller, group, position);
      const { open } = transactions.current(id, { producerId, producerEpoch });
      if (!open?.groups.has(group)) throw new Refusal("INVALID_TXN_STATE");
      groups.commitInTransaction(group, producerId, position);
    }),
);

const endTransaction = serve(END_TRANSACTION, (caller, id, producerId, producerEpoch, commits) => ({
  ...UNTHROTTLED,
  ...outcomeOf(() => {
    checkWritable(caller, id);
    caller.state.transactions.end(id, { producerId, producerEpoch }, commits ? "commit" : "abort");
  }),
}));

function stateOf({ open, lastEnding }: TransactionalProducer): string {
  if (open) return "Ongoing";
  return lastEnding ? { commit: "CompleteCommit", abort: "CompleteAbort" }[lastEnding] : "Empty";
}

const listTransactions = serve(LIST_TRANSACTIONS, (caller, states, producerIds) => {
  const transactionStates = [...caller.state.transactions.byId]
    .filter(([id]) => outcomeOf(() => checkCoordinated(caller, "DESCRIBE", "TRANSACTIONAL_ID", id)).errorCode === 0)
    .map(([transactionalId, it]) => ({ transactionalId, producerId: it.producerId, transactionState: stateOf(it) }))
    .filter(({ producerId }) => producerIds.length === 0 || producerIds.includes(producerId))
    .filter(({ transactionState }) => states.length === 0 || states.some((it) => it === transactionState));
  return { ...UNTHROTTLED, errorCode: 0, unknownStateFilters: [], transactionStates };
});

const UNDESCRIBED = { ...NO_IDENTITY, transactionState: "", transactionTimeoutMs: 0, transactionStartTimeMs: 0n };

const describeTransactions = serve(DESCRIBE_TRANSACTIONS, (caller, ids) => ({
  ...UNTHROTTLED,
  transactionStates: ids.map((transactionalId) => ({
    transactionalId,
    topics: [],
    ...attempt(UNDESCRIBED, () => {
      checkCoordinated(caller, "DESCRIBE", "TRANSACTIONAL_ID", transactionalId);
      const producer = caller.state.transactions.byId.get(transactionalId);
      if (!producer) throw new Refusal("TRANSACTIONAL_ID_NOT_FOUND");
      return {
        producerId: producer.producerId,
        producerEpoch: producer.producerEpoch,
        transactionState: stateOf(producer),
        transactionTimeoutMs: producer.timeoutMs,
        transactionStartTimeMs: BigInt(producer.open?.startMs ?? -1),
      };
    }),
  })),
}));

export const TRANSACTION_CALLS = [
  initProducerId,
  addOffsets,
  commitOffsets,
  endTransaction,
  listTransactions,
  describeTransactions,
];

import { partitionId } from "../../../../brokers/api/model/offsets.ts";
import type { OpenTransaction } from "../../../../brokers/api/model/topics.ts";
import { formatDuration } from "../../../../common/duration.ts";
import { printable } from "../../../../common/text.ts";
import { reasonSet } from "../../../../crds/reasons.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import type { DecidedCondition } from "../../model/conditions.ts";
import { sideNamed } from "../../model/side.ts";
import type { Copier, Copying } from "../model/copier.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";
import { isWaived, type Risk } from "../model/risk.ts";
import { unrecoveredRanges } from "../stranded/ranges.ts";

/** Far longer than a healthy application keeps a transaction open, and than a planned move should pause writes. */
const LONG_MS = 10_000;
/** A transaction may be this much older than is known: it began some time before the observation that found it. */
const UNSEEN_MS = 2000;

const TRANSACTION_OPEN = "TransactionOpen";
/** The reasons of RecoveryPointMet and FollowingAcks that an open transaction's effects would otherwise be blamed on. */
const SYMPTOMS = reasonSet("Lagging", "PositionsHeld");

const BLOCKS_COPYING =
  "Nothing after it in that partition can be copied, and a planned move would pause writes until it ends.";
const BLOCKS_RECOVERY =
  "The stranded records from there on cannot be recovered, and a planned move cannot begin, until it ends. A waiver does not change that.";

type TopicTransaction = OpenTransaction & { topic: string };

/** The open transactions in the flow's topics on one cluster, oldest first. */
function openTransactions({ pair }: PairedLink, { flow }: LinkRecord, cluster: string): TopicTransaction[] {
  const { facts } = sideNamed(pair, cluster);
  return flow.topics
    .flatMap(
      ({ name }) => facts?.topics.get(name)?.value?.openTransactions?.map((it) => ({ ...it, topic: name })) ?? [],
    )
    .sort((left, right) => right.ageMs - left.ageMs);
}

function riskOf(transaction: TopicTransaction, cluster: string, effect: string): Risk {
  const { topic, partition, ageMs, transactionalId, timeoutMs } = transaction;
  const id = transactionalId && printable(transactionalId, 255);
  const what = `${id ? `Transaction ${id}` : "A transaction"} has been open on ${topic}/${partition} of ${cluster}`;
  const timeout =
    timeoutMs !== undefined && timeoutMs > ageMs
      ? `, or wait for its timeout of ${formatDuration(timeoutMs)}`
      : ". If the producer is gone, abort it with kafka-transactions.sh";
  return {
    reason: TRANSACTION_OPEN,
    subject: id ?? topic,
    message: `${what} for ${formatDuration(ageMs)}. ${effect} Have its producer commit or abort it${timeout}.`,
  };
}

/** The source's transactions that have been open long enough to block a drain, oldest first. */
function longTransactions(input: PairedLink, record: LinkRecord): Risk[] {
  const { from } = record.flow;
  const long = openTransactions(input, record, from).filter(({ ageMs }) => ageMs >= LONG_MS);
  return oncePerSubject(long.map((it) => riskOf(it, from, BLOCKS_COPYING)));
}

/**
 * The target's transactions that block the recovery of stranded records, oldest first. No application should write
 * there, so each is named however young it is.
 */
function strandedTransactions(input: PairedLink, record: LinkRecord): Risk[] {
  const { to } = record.flow;
  const unrecovered = new Set(unrecoveredRanges(record, flowProgress(input, record)).map(({ partition }) => partition));
  if (unrecovered.size === 0) return [];
  const blocking = openTransactions(input, record, to).filter((it) =>
    unrecovered.has(partitionId(it.topic, it.partition)),
  );
  return oncePerSubject(blocking.map((it) => riskOf(it, to, BLOCKS_RECOVERY)));
}

/** One transaction can be open on many partitions. */
function oncePerSubject(risks: Risk[]): Risk[] {
  return risks.filter(({ subject }, index) => risks.findIndex((it) => it.subject === subject) === index);
}

/**
 * The transaction that Check waits for. Nobody can tell yet whether a young transaction is a short one, so Check waits
 * for each that was open when the move began. Check ignores those that begin later, of which a healthy application
 * always has some.
 */
function awaitedTransaction(input: PairedLink, record: LinkRecord, waitedMs: number): string | undefined {
  return openTransactions(input, record, record.flow.from)
    .filter(({ ageMs }) => ageMs + UNSEEN_MS >= waitedMs)
    .map((it) => riskOf(it, record.flow.from, BLOCKS_COPYING))
    .find((risk) => !isWaived(input.goal, risk))?.message;
}

/** `copying`, with the transaction named wherever its effects show. */
function explainedBy({ message }: Risk, copying: Copying): Copying {
  const conditions = copying.conditions.map((it): DecidedCondition => {
    if (it.type === "CapacitySufficient" && !it.holds)
      return { ...it, holds: undefined, reason: TRANSACTION_OPEN, message };
    return SYMPTOMS.has(it.reason) ? { ...it, reason: TRANSACTION_OPEN, message: `${it.message} ${message}` } : it;
  });
  return namedInCause(message, { ...copying, conditions });
}

/** Any state but `running` has a graver cause of its own. */
function namedInCause(message: string, copying: Copying): Copying {
  const { state, cause } = copying.state;
  return state === "running" ? { ...copying, state: { state, cause: `${cause} ${message}` } } : copying;
}

/** `copier`, whose reads stop at an open transaction, with that transaction named and awaited. */
export function namingTransactions(copier: Copier): Copier {
  return {
    ...copier,
    report(input, record, problems) {
      const copying = copier.report(input, record, problems);
      if (isSealed(record)) return copying;
      const long = longTransactions(input, record);
      const stranded = strandedTransactions(input, record);
      const explained = long[0] ? explainedBy(long[0], copying) : copying;
      return {
        ...(stranded[0] ? namedInCause(stranded[0].message, explained) : explained),
        risks: [...(copying.risks ?? []), ...stranded, ...long],
        blocksCheck: (waitedMs) => copying.blocksCheck?.(waitedMs) ?? awaitedTransaction(input, record, waitedMs),
      };
    },
  };
}

import type { OpenTransaction } from "../../../../brokers/api/broker.ts";
import { mapValues } from "../../../../common/collections.ts";
import { formatDuration } from "../../../../common/duration.ts";
import { printable } from "../../../../common/text.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { sideNamed } from "../../model/side.ts";
import type { Copier, Copying } from "../copiers/copier.ts";
import type { PairedLink } from "../input.ts";
import { isWaived, type Risk } from "../risks/risk.ts";
import type { Verdict } from "./conditions.ts";

/** Far longer than a healthy application keeps one open, and than a planned move should pause writes. */
const LONG_MS = 10_000;
/** A transaction may be this much older than is known: it began some time before the observation that found it. */
const UNSEEN_MS = 2000;

const TRANSACTION_OPEN = "TransactionOpen";
/** The conditions that an open transaction can make False, by the reasons that it would otherwise be blamed on. */
const SYMPTOMS: Record<string, string[]> = {
  RecoveryPointMet: ["Lagging"],
  FollowingAcks: ["PositionsHeld"],
};

type Found = OpenTransaction & { topic: string };

/** On the link's source, oldest first. */
function openTransactions({ pair }: PairedLink, { flow }: LinkRecord): Found[] {
  const { facts } = sideNamed(pair, flow.from);
  return flow.topics
    .flatMap(
      ({ name }) => facts?.topics.get(name)?.value?.openTransactions?.map((it) => ({ ...it, topic: name })) ?? [],
    )
    .sort((left, right) => right.ageMs - left.ageMs);
}

function riskOf({ topic, partition, ageMs, transactionalId, timeoutMs }: Found, cluster: string): Risk {
  const id = transactionalId && printable(transactionalId, 255);
  const what = `${id ? `Transaction ${id}` : "A transaction"} has been open on ${topic}/${partition} of ${cluster}`;
  const timeout =
    timeoutMs !== undefined && timeoutMs > ageMs
      ? `, or wait for its timeout of ${formatDuration(timeoutMs)}`
      : ". If the producer is gone, abort it with kafka-transactions.sh";
  return {
    reason: TRANSACTION_OPEN,
    subject: id ?? topic,
    message: `${what} for ${formatDuration(ageMs)}. Nothing after it in that partition can be copied, and a planned move would pause writes until it ends. Have its producer commit or abort it${timeout}.`,
  };
}

/** The transactions that have been open long enough to hold a drain, oldest first, and each once. */
function longTransactions(seen: PairedLink, record: LinkRecord): Risk[] {
  const risks = openTransactions(seen, record)
    .filter(({ ageMs }) => ageMs >= LONG_MS)
    .map((it) => riskOf(it, record.flow.from));
  return risks.filter(({ subject }, index) => risks.findIndex((it) => it.subject === subject) === index);
}

/**
 * Nobody can tell yet whether a young transaction is a short one. So Check sees each that was open when the move began
 * to its end, and lets pass those that begin later, of which a healthy application always has some.
 */
function awaitedTransaction(seen: PairedLink, record: LinkRecord, waitedMs: number): string | undefined {
  return openTransactions(seen, record)
    .filter(({ ageMs }) => ageMs + UNSEEN_MS >= waitedMs)
    .map((it) => riskOf(it, record.flow.from))
    .find((risk) => !isWaived(seen.plan, risk))?.message;
}

/** `copying`, with the transaction named wherever its effects show. */
function explainedBy({ message }: Risk, copying: Copying): Copying {
  const verdicts = mapValues(copying.verdicts, (verdict, type): Verdict => {
    const [holds, reason, effect] = verdict;
    if (type === "CapacitySufficient" && !holds) return [undefined, TRANSACTION_OPEN, message];
    return SYMPTOMS[type]?.includes(reason) ? [holds, TRANSACTION_OPEN, `${effect} ${message}`] : verdict;
  });
  const { state, cause } = copying.state;
  return { ...copying, verdicts, state: state === "running" ? { state, cause: `${cause} ${message}` } : copying.state };
}

/** `copier`, whose reads stop at an open transaction, with that transaction named and awaited. */
export function namingTransactions(copier: Copier): Copier {
  return {
    ...copier,
    report(seen, record, problems) {
      const copying = copier.report(seen, record, problems);
      if (record.sealedBy !== undefined) return copying;
      const long = longTransactions(seen, record);
      return {
        ...(long[0] ? explainedBy(long[0], copying) : copying),
        risks: [...(copying.risks ?? []), ...long],
        holdsCheck: (waitedMs) => copying.holdsCheck?.(waitedMs) ?? awaitedTransaction(seen, record, waitedMs),
      };
    },
  };
}

import { readFile } from "node:fs/promises";
import type { Logger } from "pino";
import { connect } from "../brokers/drivers.ts";
import { openLogReader } from "../brokers/log-readers.ts";
import { tryParseJson } from "../common/json.ts";
import { Signal } from "../common/signal.ts";
import { sleepUnlessStopped } from "../common/sleep.ts";
import { messageOf } from "../common/text.ts";
import { SigningKey } from "../pod-contract/signing.ts";
import { type VerifierOrders, type VerifierOutcome, verifierOrdersSchema } from "../pod-contract/verification.ts";
import { both, ROLES } from "./logs/sides.ts";
import { Verifier } from "./verifier.ts";
import { writersOn } from "./writers.ts";

/** Each report is a write of the link's status, so a long run reports less often. */
const REPORT_EVERY_MS = { atFirst: 2000, later: 15_000 };
const FIRST_REPORTS = 30;

export interface VerifierSettings {
  ordersFile: string;
  /** The run that the pod was made for. */
  run: string;
}

/** The verifier's pod: compares the two sides, and reports until the operator has read the outcome and removes it. */
export async function runVerifier(settings: VerifierSettings, log: Logger, stop: AbortSignal): Promise<void> {
  const orders = await readOrders(settings);
  const readers = both((role) => openLogReader(orders[role].connection, writersOn(orders, role)));
  const verifier = new Verifier(orders, readers, { nowMs: Date.now, sleep: (ms) => sleepUnlessStopped(ms, stop) });
  const broker = connect(orders.target.connection);
  const { topic, key, signingKey } = orders.report;
  const journal = broker.journal("progress", { topic, prefix: key, keeps: (it) => it === key });
  const signer = new SigningKey(signingKey);

  const bell = new Signal();
  stop.addEventListener("abort", () => bell.ring());
  let ended: { outcome?: VerifierOutcome; error?: unknown } | undefined;
  void verifier
    .run()
    .then(
      (outcome) => ({ outcome }),
      (error: unknown) => ({ error }),
    )
    .then((result) => {
      ended = result;
      bell.ring();
    });
  try {
    let isDelivered = false;
    for (let reports = 0; !stop.aborted; reports++) {
      const sent = ended;
      if (sent?.error) throw sent.error;
      if (!isDelivered) {
        const entry = { key, version: Date.now(), value: { ...verifier.progress(), outcome: sent?.outcome } };
        isDelivered = await journal.put(signer.sign(entry)).then(
          () => sent !== undefined,
          (error: unknown) => {
            log.warn(`The report could not be written to ${topic}: ${messageOf(error)}`);
            return false;
          },
        );
      }
      if (ended === sent && !stop.aborted)
        await bell.wait(REPORT_EVERY_MS[reports < FIRST_REPORTS ? "atFirst" : "later"]);
    }
  } finally {
    for (const role of ROLES) readers[role].close();
    await broker.close();
  }
}

async function readOrders({ ordersFile, run }: VerifierSettings): Promise<VerifierOrders> {
  const orders = verifierOrdersSchema.safeParse(tryParseJson(await readFile(ordersFile, "utf8"))).data;
  if (!orders) throw new Error(`${ordersFile} has no orders of format 1. Run the image that matches the operator.`);
  if (orders.run !== run) throw new Error(`${ordersFile} still has the orders of another run.`);
  return orders;
}

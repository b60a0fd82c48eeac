import pLimit from "p-limit";
import type { Logger } from "pino";
import { type Clock, systemClock } from "../../common/clock.ts";
import { sameJson } from "../../common/json.ts";
import { messageOf, printable } from "../../common/text.ts";
import { timeOf } from "../../common/time.ts";
import type { ConditionType } from "../../crds/reasons.ts";
import { type Condition, FIELD_MANAGER, type ObjectMeta } from "../../crds/schema/common.ts";
import type { KubeClient } from "../../kube/client.ts";
import { apiVersionOf, pathOf } from "../../kube/paths.ts";
import type { DecidedEvent } from "../decide/model/decision.ts";
import { MovesUnderWay } from "./moves.ts";

/** Enough for every step of a few hundred moves. */
const MAX_WAITING = 5000;

export interface KubeEvent extends Pick<Condition, "reason" | "message"> {
  warning: boolean;
}

/** An Event for each condition whose status or reason has changed. */
export function transitions(before: Condition[], after: Condition[]): KubeEvent[] {
  const has = (conditions: Condition[], type: ConditionType): boolean => conditions.some((it) => it.type === type);
  return after.flatMap(({ type, status, reason, message }) => {
    const old = before.find((condition) => condition.type === type);
    const isSame = old?.status === status && old.reason === reason;
    if (type === "Ready") {
      const isStalled = has(after, "Stalled");
      return isSame && has(before, "Stalled") === isStalled ? [] : [{ reason, message, warning: isStalled }];
    }
    // Ready's Event speaks for Reconciling and Stalled, and for any other condition that has the same reason.
    if (isSame || type === "Reconciling" || type === "Stalled") return [];
    if (after.some((it) => it.type === "Ready" && it.reason === reason)) return [];
    // Becoming unknown is no news, and becoming true is news only after having been false.
    if (status === "Unknown" || (status === "True" && old?.status !== "False")) return [];
    // Turning false is a warning, unless it is part of a change that is under way. A login's age never is.
    const isExpected = (has(after, "Reconciling") && type !== "SiteLoginFresh") || old?.status === "False";
    return [{ reason, message, warning: status === "False" && !isExpected }];
  });
}

/** The Events that a decision asks for and the one before it did not. */
export function newEvents(before: DecidedEvent[] = [], after: DecidedEvent[] = []): KubeEvent[] {
  return after
    .filter((event) => !before.some((it) => sameJson(it, event)))
    .map(({ type, reason, message }) => ({ reason, message, warning: type === "Warning" }));
}

/**
 * Logs each Event and writes it to the API server. The write is best effort: an Event that fails is still in the log.
 */
export class EventRecorder {
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #inOrder = pLimit(1);
  readonly #clock: Clock;
  readonly #moves: MovesUnderWay;
  /** Tells apart the names of Events of one millisecond. */
  #count = 0;

  constructor(client: KubeClient, log: Logger, clock: Clock = systemClock, moves = new MovesUnderWay(clock)) {
    this.#clock = clock;
    this.#moves = moves;
    this.#client = client;
    this.#log = log;
  }

  record(kind: string, { namespace, name, uid }: ObjectMeta, { reason, message, warning }: KubeEvent): void {
    this.#log[warning ? "warn" : "info"]({ kind, namespace, name, reason }, message);
    if (this.#inOrder.pendingCount >= MAX_WAITING) return;
    const now = this.#clock.wallMs();
    const body = {
      metadata: {
        name: `${name.slice(0, 200).replace(/[-.]+$/, "")}.${now.toString(16)}${(this.#count++).toString(16)}`,
      },
      involvedObject: { apiVersion: apiVersionOf(kind), kind, namespace, name, uid },
      type: warning ? "Warning" : "Normal",
      reason,
      message: printable(message),
      source: { component: FIELD_MANAGER },
      firstTimestamp: timeOf(now),
      lastTimestamp: timeOf(now),
      count: 1,
    };
    this.#inOrder(async () => {
      await this.#moves.giveWay();
      await this.#client.call({ method: "POST", path: pathOf("Event", namespace), body });
    }).catch((error: unknown) => this.#log.debug(`Event not written: ${messageOf(error)}`));
  }
}

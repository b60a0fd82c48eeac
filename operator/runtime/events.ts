import pLimit from "p-limit";
import type { Logger } from "pino";
import { sameJson } from "../../common/json.ts";
import { messageOf, printable } from "../../common/text.ts";
import type { Condition, ObjectMeta } from "../../crds/schema/common.ts";
import { FIELD_MANAGER, type KubeClient } from "../../kube/client.ts";
import { apiVersionOf, pathOf } from "../../kube/paths.ts";
import { type Reasoned, timeOf } from "../decide/model/conditions.ts";
import type { Notice } from "../decide/model/decision.ts";

const MAX_WAITING = 1000;

export interface KubeEvent extends Reasoned {
  warning: boolean;
}

/** An Event for each condition whose status or reason has changed. One that starts out well is no news. */
export function transitions(before: Condition[], after: Condition[]): KubeEvent[] {
  const isStalled = (conditions: Condition[]): boolean => conditions.some(({ type }) => type === "Stalled");
  return after.flatMap(({ type, status, reason, message }) => {
    const old = before.find((condition) => condition.type === type);
    const same = old?.status === status && old.reason === reason;
    if (type === "Ready")
      return same && isStalled(before) === isStalled(after) ? [] : [{ reason, message, warning: isStalled(after) }];
    if (same || type === "Reconciling" || type === "Stalled") return [];
    if (status === "Unknown" || (status === "True" && old?.status !== "False")) return [];
    if (after.some((it) => it.type === "Ready" && it.reason === reason)) return [];
    // Warns when it stops holding, unless that is part of something under way.
    const expected = after.some((it) => it.type === "Reconciling") || old?.status === "False";
    return [{ reason, message, warning: status === "False" && !expected }];
  });
}

/** The Events that a decision asks for and the one before it did not. */
export function newEvents(before: Notice[] = [], after: Notice[] = []): KubeEvent[] {
  return after
    .filter((event) => !before.some((it) => sameJson(it, event)))
    .map(({ type, reason, message }) => ({ reason, message, warning: type === "Warning" }));
}

/** Best effort: an Event that cannot be written is still in the log. */
export class EventRecorder {
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #inOrder = pLimit(1);

  constructor(client: KubeClient, log: Logger) {
    this.#client = client;
    this.#log = log;
  }

  record(kind: string, { namespace, name, uid }: ObjectMeta, { reason, message, warning }: KubeEvent): void {
    this.#log[warning ? "warn" : "info"]({ kind, namespace, name, reason }, message);
    if (this.#inOrder.pendingCount >= MAX_WAITING) return;
    const now = Date.now();
    const body = {
      metadata: {
        name: `${name.slice(0, 200).replace(/[-.]+$/, "")}.${now.toString(16)}${process.hrtime.bigint().toString(16)}`,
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
    this.#inOrder(() => this.#client.call({ method: "POST", path: pathOf("Event", namespace), body })).catch(
      (error: unknown) => this.#log.debug(`Event not written: ${messageOf(error)}`),
    );
  }
}

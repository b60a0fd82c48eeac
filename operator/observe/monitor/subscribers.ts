import { sameJson } from "../../../common/json.ts";
import type { ReadRequest } from "../../decide/model/decision.ts";
import { ChangeIndex } from "./changes.ts";
import type { Backlog } from "./pause.ts";
import type { Submission } from "./probe.ts";

/** For how many observations a resource stays active, so that it is still read between two of its steps. */
const STAYS_ACTIVE = 2;
/**
 * Up to `few` active resources are decided after every observation. Among more, one for which an observation has nothing
 * rests for `perOtherMs` times the number beyond that, and is then decided for the sake of its deadlines.
 */
const CROWD = { few: 8, perOtherMs: 15, mostMs: 10_000 };
/**
 * A resource that is slow to decide rests in the same way, for this many times as long as its decision took. Every reply
 * from a broker waits for the decision under way, so needless ones would hold up the very move that they are about.
 */
const REST_PER_MS_TAKEN = 8;

interface Subscriber {
  readRequest: ReadRequest;
  needs: string[];
  /** Whether its last decision made the resource active. It then stays so at least until its next. */
  isActive: boolean;
  /** How many more observations count the resource as active. */
  activeFor: number;
  /** `passedOver` if the last observation did not count the resource as active, and else whether it was decided since. */
  stage: "passedOver" | "deciding" | "decided";
  awaitsObservation: boolean;
  /** Whether traffic has changed what the resource reads since its last decision. */
  hasTraffic: boolean;
  /** Whether its last decision asked for an observation, or left actions here, which the next observation discards. */
  isUnfinished: boolean;
  decidedAtMs: number;
  tookMs: number;
}

/** What one observation is to read. */
export interface Round {
  /** The same array for as long as no request changes, so that a probe can memoize on it. */
  readRequests: ReadRequest[];
  /** The requests of the active resources and of those that they need, by resource key. */
  active: Map<string, ReadRequest>;
}

/** The resources that read one broker or site, and how far each has got with its last observation. */
export class Subscribers {
  readonly #byKey = new Map<string, Subscriber>();
  readonly #index = new ChangeIndex();
  #readRequests: ReadRequest[] | undefined;
  #urgent = new Set<string>();

  /** The keys of the resources that a person waits on, with those that they need. */
  get urgent(): ReadonlySet<string> {
    return this.#urgent;
  }

  /** Whether the last observation read all that the resource asks for anew. */
  wasActive(resourceKey: string): boolean {
    return (this.#byKey.get(resourceKey)?.stage ?? "passedOver") !== "passedOver";
  }

  /** Takes note of a decision. Returns whether that may have changed the backlog. */
  submit(resourceKey: string, submission: Submission<unknown>, isBehind: boolean, nowMs: number): boolean {
    const { readRequest, needs = [], actions, tookMs = 0 } = submission;
    const before = this.#byKey.get(resourceKey);
    const isNew = !before || !sameJson(readRequest, before.readRequest) || !sameJson(needs, before.needs);
    const isActive = isNew || submission.active === true || readRequest.urgent === true || actions.length > 0;
    const awaitsObservation = isNew || before.awaitsObservation || (isActive && isBehind);
    this.#byKey.set(resourceKey, {
      readRequest: isNew ? readRequest : before.readRequest,
      needs,
      isActive,
      activeFor: isActive ? STAYS_ACTIVE : before.activeFor,
      stage: this.wasActive(resourceKey) ? "decided" : "passedOver",
      awaitsObservation,
      hasTraffic: false,
      isUnfinished: awaitsObservation || actions.length > 0,
      decidedAtMs: nowMs,
      tookMs,
    });
    if (isNew) {
      this.#index.set(resourceKey, submission);
      this.#readRequests = undefined;
    }
    if (readRequest.urgent) for (const key of [resourceKey, ...needs]) this.#urgent.add(key);
    return isActive || before.stage === "deciding";
  }

  withdraw(resourceKey: string): void {
    this.#byKey.delete(resourceKey);
    this.#index.delete(resourceKey);
    this.#readRequests = undefined;
  }

  /** Call as an observation begins. */
  beginRound(): Round {
    const active = this.#withNeeds(({ isActive, activeFor }) => isActive || activeFor > 0);
    for (const subscriber of this.#byKey.values()) {
      subscriber.activeFor = Math.max(0, subscriber.activeFor - 1);
      subscriber.awaitsObservation = false;
    }
    this.#readRequests ??= [...this.#byKey.values()].map(({ readRequest }) => readRequest);
    return { readRequests: this.#readRequests, active };
  }

  /** Call if the resource acts during the observation, which then does not count for it. */
  outdate({ active }: Round, resourceKey: string): void {
    active.delete(resourceKey);
    const subscriber = this.#byKey.get(resourceKey);
    if (subscriber) subscriber.awaitsObservation = true;
  }

  /** Call as the observation ends. Returns the resources to decide. */
  endRound({ active }: Round, changedSubjects: string[], nowMs: number): Set<string> {
    const due = this.#index.concernedBy(changedSubjects);
    for (const key of active.keys()) {
      const it = this.#byKey.get(key);
      if (!it) continue;
      // A move's deadlines give way only to other moves.
      const crowd = this.#urgent.has(key) ? this.#urgent.size : active.size;
      const crowdMs = (crowd - CROWD.few) * CROWD.perOtherMs;
      const restMs = Math.min(CROWD.mostMs, Math.max(crowdMs, it.tookMs * REST_PER_MS_TAKEN));
      const hasCause = due.has(key) || it.stage !== "decided" || it.isUnfinished || it.hasTraffic;
      // A link takes its orders from its plan's record, and does not ask for that.
      if (hasCause || nowMs - it.decidedAtMs >= restMs) for (const woken of [key, ...it.needs]) due.add(woken);
    }
    for (const [key, subscriber] of this.#byKey) {
      if (!active.has(key)) subscriber.stage = "passedOver";
      else if (due.has(key)) subscriber.stage = "deciding";
    }
    this.#urgent = new Set(this.#withNeeds(({ readRequest }) => readRequest.urgent === true).keys());
    return due;
  }

  noteTraffic(subjects: string[]): void {
    for (const key of this.#index.concernedBy(subjects)) {
      const subscriber = this.#byKey.get(key);
      if (subscriber) subscriber.hasTraffic = true;
    }
  }

  /** Also true of a resource that has not subscribed, since nothing was followed for it. */
  hasTraffic(resourceKey: string): boolean {
    return this.#byKey.get(resourceKey)?.hasTraffic ?? true;
  }

  /** What these resources, or all, are waiting for. */
  backlog(only?: ReadonlySet<string>): Omit<Backlog, "hasActions"> {
    const backlog = { awaitsDecision: false, awaitsObservation: false };
    for (const key of only ?? this.#byKey.keys()) {
      const subscriber = this.#byKey.get(key);
      backlog.awaitsDecision ||= subscriber?.stage === "deciding";
      backlog.awaitsObservation ||= subscriber?.awaitsObservation === true;
    }
    return backlog;
  }

  #withNeeds(isWanted: (subscriber: Subscriber) => boolean): Map<string, ReadRequest> {
    const found = new Map<string, ReadRequest>();
    for (const [resourceKey, subscriber] of this.#byKey) {
      if (!isWanted(subscriber)) continue;
      for (const key of [resourceKey, ...subscriber.needs]) {
        const readRequest = this.#byKey.get(key)?.readRequest;
        if (readRequest) found.set(key, readRequest);
      }
    }
    return found;
  }
}

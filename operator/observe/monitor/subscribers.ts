import { sameJson } from "../../../common/json.ts";
import type { ReadRequest } from "../../decide/model/decision.ts";
import { ChangeIndex } from "./changes.ts";
import type { Backlog } from "./pause.ts";
import type { Submission } from "./probe.ts";

/** For how many observations a resource stays active, so that it is still read between two of its steps. */
const STAYS_ACTIVE = 2;

interface Subscriber {
  readRequest: ReadRequest;
  needs: string[];
  /** How many more observations count the resource as active. */
  activeFor: number;
  /** `passedOver` if the last observation did not count the resource as active, and else whether it was decided since. */
  stage: "passedOver" | "deciding" | "decided";
  awaitsObservation: boolean;
  /** Whether traffic has changed what the resource reads since its last decision. */
  hasTraffic: boolean;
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
  submit(resourceKey: string, submission: Submission<unknown>, isBehind: boolean): boolean {
    const { readRequest, needs = [], actions } = submission;
    const before = this.#byKey.get(resourceKey);
    const isNew = !before || !sameJson(readRequest, before.readRequest) || !sameJson(needs, before.needs);
    const isActive = isNew || submission.active === true || readRequest.urgent === true || actions.length > 0;
    this.#byKey.set(resourceKey, {
      readRequest: isNew ? readRequest : before.readRequest,
      needs,
      activeFor: isActive ? STAYS_ACTIVE : before.activeFor,
      stage: this.wasActive(resourceKey) ? "decided" : "passedOver",
      awaitsObservation: isNew || before.awaitsObservation || (isActive && isBehind),
      hasTraffic: false,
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
    const active = this.#withNeeds(({ activeFor }) => activeFor > 0);
    for (const subscriber of this.#byKey.values()) {
      subscriber.activeFor = Math.max(0, subscriber.activeFor - 1);
      subscriber.awaitsObservation = false;
    }
    this.#readRequests ??= [...this.#byKey.values()].map(({ readRequest }) => readRequest);
    return { readRequests: this.#readRequests, active };
  }

  /** Call as the observation ends. Returns the resources to decide: the active ones, and those that a change concerns. */
  endRound({ active }: Round, changedSubjects: string[]): Set<string> {
    for (const [key, subscriber] of this.#byKey) subscriber.stage = active.has(key) ? "deciding" : "passedOver";
    this.#urgent = new Set(this.#withNeeds(({ readRequest }) => readRequest.urgent === true).keys());
    return new Set([...active.keys(), ...this.#index.concernedBy(changedSubjects)]);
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

import { expect } from "vitest";
import { sameJson } from "../../common/json.ts";
import { type Link, type LinkSpec, linkKind } from "../../crds/schema/link.ts";
import { linkNamesOf, type Plan, type PlanSpec, planKind } from "../../crds/schema/plan.ts";
import { type Remote, remoteKind, TAKEOVER_ANNOTATION } from "../../crds/schema/remote.ts";
import type { Secret } from "../../kube/secrets.ts";
import { generationIn } from "../../operator/decide/credentials/generation.ts";
import { type Credentials, issuedLogins } from "../../operator/decide/credentials/logins.ts";
import { decideLink } from "../../operator/decide/link/decide.ts";
import type { Action, Decision, ReadRequest } from "../../operator/decide/model/decision.ts";
import { describeAction } from "../../operator/decide/model/describe-action.ts";
import type { Install } from "../../operator/decide/model/ownership.ts";
import { isReplicatorUser } from "../../operator/decide/model/rights/replicator-users.ts";
import { type Pair, pairUp, type Side } from "../../operator/decide/model/side.ts";
import { decidePlan } from "../../operator/decide/plan/decide.ts";
import { linkGoal } from "../../operator/decide/plan/link-goal.ts";
import type { PlanInput } from "../../operator/decide/plan/view.ts";
import { decideRemote } from "../../operator/decide/remote/decide.ts";
import { linkRecordSchema } from "../../pod-contract/link-record.ts";
import { resource } from "../support/resource.ts";
import { type PodFaults, runPods } from "./pods.ts";
import { Region } from "./region.ts";

const TICK_MS = 250;
const START_MS = Date.parse("2030-01-01T00:00:00Z");

/** The real decisions over modelled regions, on a fake clock, keeping a transcript. */
export class Model {
  static #plain: Model | undefined;
  readonly a: Region;
  readonly b: Region;
  readonly remote = resource<Remote>(remoteKind, "a-b", { clusters: ["a", "b"] });
  readonly link = resource<Link>(linkKind, "orders", { remote: "a-b", source: "a", topics: ["orders"] });
  readonly plan = resource<Plan>(planKind, "orders", {
    links: ["orders"],
    active: "a",
    epoch: 1,
    clients: [{ user: "shop", passwordSecretRef: { name: "shop" } }],
    consumers: [{ kind: "Deployment", name: "worker" }],
    producers: [{ kind: "Deployment", name: "checkout" }],
    alias: { name: "broker" },
  });
  /** The Remote's given logins, by cluster. */
  readonly given: Credentials["given"] = new Map();
  install: Install = { id: "first" };
  pods: PodFaults = {};
  /** The chart's `replicatorServiceAccounts`. */
  serviceAccounts: string[] = [];
  /** The chart's `allowedDnsSuffixes`, and the plans of other teams. */
  dns: NonNullable<PlanInput["dns"]> = { suffixes: ["example.com"], plans: [] };
  upstream: Link | undefined;
  /** Off for a test that lets the application onto the standby while the link still copies. */
  checksSeal = true;
  remoteDeleted = false;
  linkDeleted = false;
  /** Set once the link no longer exists in this install, so that it changes nothing more. */
  linkGone = false;
  planDeleted = false;
  /** An action for which this is false is lost, as when the operator is killed. */
  lets: (action: Action) => boolean = () => true;
  /** Regions that this install cannot reach, although they are up. */
  readonly unreachable = new Set<string>();
  /** Regions whose monitor has stopped observing, so that its last facts go stale. */
  readonly unobserved = new Set<string>();
  decisions: Partial<Record<"remote" | "link" | "plan", Decision<object>>> = {};
  #lines: string[] = [];
  #said = "";
  #nowMs = START_MS;
  #writes = 0;
  #secret: Secret | undefined;
  #interests: ReadRequest[] = [];
  #sides = new Map<string, Side>();

  constructor(regions?: [Region, Region]) {
    [this.a, this.b] = regions ?? [new Region("a"), new Region("b")];
    if (regions) return;
    this.a.createTopic("orders");
    this.a.append("orders", 100);
    this.a.passwords.set("shop", "secret");
    this.a.grants = (["read", "write"] as const).map((right) => ({ user: "shop", right, resource: "orders" }));
    for (const region of [this.a, this.b]) {
      region.deploy("worker", region === this.a ? 3 : 0);
      region.deploy("checkout", 1);
    }
  }

  /** A model at rest with a serving, and an empty transcript. */
  static protecting(prepare?: (model: Model) => void): Model {
    if (prepare) return Model.#protect(prepare);
    Model.#plain ??= Model.#protect(() => {});
    return Model.#plain.copy();
  }

  static #protect(prepare: (model: Model) => void): Model {
    const model = new Model();
    prepare(model);
    model.run();
    expect(model.failoverReady).toMatchObject({ holds: true });
    model.transcript();
    return model;
  }

  /** The same, on two logs. */
  static protectingLog(prepare?: (model: Model) => void): Model {
    return Model.protecting((model) => {
      model.playLog();
      prepare?.(model);
    });
  }

  /** One that goes on from here by itself. */
  copy(): Model {
    const { a, b, lets, decisions, ...data } = this;
    const copy = Object.assign(new Model(), structuredClone(data), { lets, decisions });
    copy.a.become(a);
    copy.b.become(b);
    copy.#lines = [...this.#lines];
    copy.#said = this.#said;
    copy.#nowMs = this.#nowMs;
    copy.#writes = this.#writes;
    copy.#secret = this.#secret;
    copy.#interests = this.#interests;
    copy.#sides = new Map(this.#sides);
    return copy;
  }

  /** Another install over the same regions, with the same manifests. */
  secondInstall(): Model {
    const second = new Model([this.a, this.b]);
    second.install = { id: "second", region: "west" };
    for (const kind of ["remote", "link", "plan"] as const) second[kind].spec = structuredClone(this[kind].spec);
    second.#nowMs = this.#nowMs;
    second.#writes = this.#writes;
    return second;
  }

  /** What `kubectl understudy takeover` writes. */
  takeOver(): void {
    const term = (this.remote.status?.owner?.term ?? 0) + 1;
    this.remote.metadata.annotations = { [TAKEOVER_ANNOTATION]: `${this.install.id}/${term}` };
  }

  /** Makes both brokers logs, with a plan that lists no client and a user that has a login on both. */
  playLog(): void {
    for (const region of [this.a, this.b]) region.playLog();
    this.b.passwords.set("shop", "secret");
    this.plan.spec.clients = undefined;
  }

  /** Gives the Remote a login on one side. Unless `works` is false, the broker has that user. */
  give(region: Region, username: string, password = "given", works = true): void {
    if (works) (region.unlistedUsers ? region.unlisted : region.passwords).set(username, password);
    this.given.set(region.name, { login: { username, password } });
    this.remote.spec.credentials = [...this.given.keys()].map((cluster) => ({ cluster, secretRef: { name: cluster } }));
  }

  get nowMs(): number {
    return this.#nowMs;
  }

  get outcome() {
    return this.decisions.plan?.outcome;
  }

  /** The plan's caveats, as one text. */
  get caveats(): string {
    return this.plan.status?.caveats?.join("\n") ?? "";
  }

  waive(reason: string, subject: string): void {
    this.edit({ waive: [...(this.plan.spec.waive ?? []), { reason, subject }] });
  }

  get failoverReady() {
    return this.decisions.plan?.conditions?.[0];
  }

  get step() {
    return this.plan.status?.move?.steps.at(-1)?.name;
  }

  linkRecord(on: Region) {
    return linkRecordSchema.parse(on.control.get("link/dr/orders")?.value);
  }

  /** The sides on which the application may write. */
  writable(): string[] {
    return [this.a, this.b].filter((region) => region.may("shop", "write", "orders")).map(({ name }) => name);
  }

  edit(change: Partial<PlanSpec>): void {
    Object.assign(this.plan.spec, change);
    this.note(`edit ${JSON.stringify(change, (_, value) => value ?? null)}`);
  }

  /** Deletes the plan and applies it under another name, with an alias of that name. */
  rename(name: string): void {
    Object.assign(this.plan.metadata, { name, uid: name });
    this.plan.status = undefined;
    Object.assign(this.plan.spec, { alias: { name }, adopt: true });
  }

  /** Asks for a planned move to b, and keeps it in Drain. */
  intoDrain(): this {
    this.edit({ active: "b", epoch: 2 });
    this.runUntil(() => this.step === "Fence");
    this.pods.stuck = true;
    this.a.append("orders", 1);
    this.run();
    expect(this.step).toBe("Drain");
    return this;
  }

  /** Forces a move to b and brings a back, with that many stranded records listed and none delivered. */
  withUndelivered(records: number): this {
    this.a.append("orders", records);
    this.lose(this.a);
    this.settle({ active: "b", epoch: 2, presumeLost: "a" });
    this.pods.slowToRecover = true;
    this.revive(this.a);
    this.run();
    return this;
  }

  editLink(change: Partial<LinkSpec>): void {
    Object.assign(this.link.spec, change);
  }

  /** Edits the plan and lets it settle. */
  settle(change: Partial<PlanSpec>): void {
    this.edit(change);
    this.run();
  }

  lose(region: Region): void {
    region.up = false;
    this.note(`${region.name} is lost`);
  }

  revive(region: Region): void {
    region.up = true;
    this.note(`${region.name} returns`);
  }

  skip(ms: number): void {
    this.#nowMs += ms;
    this.note(`${ms / 1000}s pass`);
  }

  note(line: string): void {
    this.#lines.push(`\n# ${line}`);
  }

  /** Returns the lines so far, and starts afresh. */
  transcript(): string {
    return `${this.#lines.splice(0).join("\n").trim()}\n`;
  }

  /** Ends as that many ticks would, passing over those in which nothing would happen. */
  run(ticks = 50): void {
    for (let left = ticks; left > 0; left--) {
      const before = this.decisions;
      this.tick();
      const idle = Object.values(this.decisions).every(({ actions }) => actions.length === 0);
      if (left === ticks || !idle || !sameJson(before, this.decisions)) continue;
      // The last tick is always played.
      let ahead = left - 2;
      while (ahead > 1 && !this.#isSameAfter(ahead * TICK_MS)) ahead >>= 1;
      if (ahead <= 1) continue;
      this.#nowMs += ahead * TICK_MS;
      left -= ahead;
    }
  }

  /** Whether no timer runs out meanwhile, if the pods that are beating go on. */
  #isSameAfter(ms: number): boolean {
    const sides = [...this.#sides.values()].map((side): Side => {
      if (!side.facts) return side;
      const beats = [...side.facts.heardAtMs].map(([key, at]) => [key, at === this.#nowMs ? at + ms : at] as const);
      return { ...side, facts: { ...side.facts, heardAtMs: new Map(beats) } };
    });
    return sameJson(this.#decide(sides, this.#nowMs + ms), this.decisions);
  }

  runUntil(isSo: () => unknown): void {
    for (let tick = 0; !isSo(); tick++) {
      if (tick === 200) throw new Error(`It never came about.\n${this.transcript()}`);
      this.tick();
    }
  }

  tick(): void {
    this.#nowMs += TICK_MS;
    const regions = [this.a, this.b];
    for (const site of regions.filter(({ up }) => up)) runPods(site, regions, this.pods, this.#nowMs);
    for (const region of regions) {
      if (this.unobserved.has(region.name)) continue;
      this.#sides.set(region.name, region.observe(this.#interests, !this.unreachable.has(region.name)));
    }
    const decided = this.#decide([...this.#sides.values()], this.#nowMs);
    const decisions = Object.values(decided);
    this.decisions = decided;
    this.#secret = (decided.remote.secret as Secret | undefined) ?? this.#secret;
    this.remote.status = decided.remote.status;
    this.link.status = decided.link.status;
    this.plan.status = decided.plan.status;
    this.#interests = decisions.map(({ readRequest }) => readRequest);
    const says = `plan: ${this.outcome?.message}`;
    if (says !== this.#said) this.#lines.push(says);
    this.#said = says;

    for (const action of decisions.flatMap(({ actions }) => actions)) {
      const region = regions.find(({ name }) => name === action.on) as Region;
      if (!region.up || this.unreachable.has(region.name) || !this.lets(action)) continue;
      region.perform(action, ++this.#writes);
      if (action.do !== "journal") this.#lines.push(`  ${describeAction(action)}`);
      this.#checkSeal();
    }
  }

  #decide(sides: Side[], nowMs: number) {
    const pair = pairUp("dr", ...(sides as Pair));
    const { remote, link, plan, given } = this;
    remote.metadata.deletionTimestamp = this.remoteDeleted ? "now" : undefined;
    const moment = { now: { ms: nowMs, monotonicMs: nowMs }, deletingForMs: undefined, install: this.install };
    const id = (nowMs - START_MS + this.install.id.length).toString(16).slice(-6).padStart(6, "0");
    const newGeneration = { format: 1 as const, id, seed: id, createdMs: nowMs };
    const pods = {
      image: "understudy",
      imagePullSecrets: [],
      serviceAccounts: this.serviceAccounts,
      priorityClasses: ["recovery"],
      annotations: ["note", "example.com/*", "understudy.dev/*"],
    };
    const seen = {
      link,
      pair,
      remote,
      credentials: { remote: "dr/a-b", generation: generationIn(this.#secret), given, issued: issuedLogins(pair) },
      goal: linkNamesOf(plan).includes("orders") ? linkGoal(pair, plan) : undefined,
      conflictingLink: undefined,
      upstream: this.upstream,
      pods,
      ...moment,
    };
    const clients = (plan.spec.clients ?? []).map(({ user }) => ({
      user,
      login: { value: { username: user, password: "secret" } },
    }));
    const links = new Map(
      linkNamesOf(plan).map((name) => [name, name === "orders" && !this.linkDeleted ? seen : undefined]),
    );
    const ofLink = decideLink({ ...seen, deletingForMs: this.linkDeleted ? 0 : undefined });
    return {
      remote: decideRemote({
        remote,
        pair,
        secret: this.#secret,
        given,
        links: [link],
        linksInNamespace: this.linkGone ? [] : [link],
        newGeneration,
        ...moment,
        deletingForMs: this.remoteDeleted ? 6000 : undefined,
      }),
      link: this.linkGone ? { ...ofLink, actions: [] } : ofLink,
      plan: decidePlan({
        plan,
        pair,
        links,
        clients,
        dns: this.dns,
        ...moment,
        deletingForMs: this.planDeleted ? 0 : undefined,
      }),
    };
  }

  /** After every single action: where the application is let in, no flow's user can write. */
  #checkSeal(): void {
    if (this.plan.spec.fence === "workloads" || !this.checksSeal) return;
    for (const region of [this.a, this.b].filter((it) => it.may("shop", "write", "orders"))) {
      const writers = [...region.passwords.keys()].filter(
        (user) => user.startsWith("repl-from") && isReplicatorUser(user) && region.may(user, "write", "orders"),
      );
      if (writers.length > 0) expect(writers, this.#lines.join("\n")).toEqual([]);
    }
  }
}

import type { Cluster as ClusterResource } from "../../../crds/schema/cluster.ts";
import type { Link } from "../../../crds/schema/link.ts";
import type { LinkStatus } from "../../../crds/schema/link-status.ts";
import type { Plan, PlanSpec, PlanStatus } from "../../../crds/schema/plan.ts";
import type { Remote, RemoteStatus } from "../../../crds/schema/remote.ts";
import type { Secret } from "../../../kube/secrets.ts";
import { pinnedIdentity } from "../../../operator/decide/cluster/health.ts";
import { generationIn } from "../../../operator/decide/credentials/generation.ts";
import { decideLink } from "../../../operator/decide/link/decide.ts";
import type { Action, Decision, ReadRequest } from "../../../operator/decide/model/decision.ts";
import { identityOf } from "../../../operator/decide/model/identity.ts";
import { isOusted } from "../../../operator/decide/model/owner-record.ts";
import { type Pair, pairUp } from "../../../operator/decide/model/side.ts";
import { decidePlan } from "../../../operator/decide/plan/decide.ts";
import { linkGoal } from "../../../operator/decide/plan/link-goal.ts";
import { decideRemote } from "../../../operator/decide/remote/decide.ts";
import { LINK_KEY, OWNER_KEY, USER } from "./cluster.ts";
import { Connection } from "./connection.ts";
import type { World } from "./world.ts";

/** As the controller's. */
const RESYNC_MS = 2000;
const PODS = { image: "understudy", imagePullSecrets: [] };
const CLIENTS = [{ user: USER, login: { value: { username: USER, password: "secret" } } }];

/** What an install's API server holds. Each resource is replaced, and never changed in place. */
export interface Resources {
  clusters: Record<string, ClusterResource>;
  remote: Remote;
  link: Link;
  plan: Plan;
  secret: Secret | undefined;
}

export interface Decided {
  pair: Pair;
  remote: Decision<RemoteStatus>;
  link: Decision<LinkStatus>;
  plan: Decision<PlanStatus>;
}

/** One operator with its own API server, running the real decisions. */
export class Install {
  readonly name: string;
  stored: Resources;
  /** The brokers and sites that it cannot reach, as `broker a` or `site a`. */
  readonly cutOff = new Set<string>();
  /** Undefined until the running process has decided. Its statuses may not be written yet. */
  decided: Decided | undefined;
  readRequests: ReadRequest[] = [];
  connections: Connection[] = [];
  actors: (() => void)[] = [];
  /** The rounds until its process starts. */
  downFor = 0;
  readonly #world: World;
  #dueMs = 0;
  #remoteInputs: unknown[] = [];

  constructor(world: World, name: string, stored: Resources) {
    this.#world = world;
    this.name = name;
    this.stored = stored;
  }

  get spec(): PlanSpec {
    return this.stored.plan.spec;
  }

  get busy(): boolean {
    return !this.decided || this.connections.some(({ broker, site }) => broker.busy || site.busy);
  }

  get hanging(): boolean {
    return this.connections.some(({ broker, site }) => broker.hanging || site.hanging);
  }

  apply(change: Partial<Resources>): void {
    this.stored = { ...this.stored, ...change };
    this.#dueMs = 0;
  }

  /** The plan is a new object, with no status. */
  forgetPlan(): void {
    if (this.decided) this.decided = { ...this.decided, plan: { ...this.decided.plan, status: {} } };
  }

  /** Loses the observations, the heartbeat times and the unwritten statuses. */
  crash(): true {
    this.finishCalls();
    this.connections = [];
    this.actors = [];
    this.readRequests = [];
    this.decided = undefined;
    this.downFor = this.#world.random.below(3);
    return true;
  }

  finishCalls(): void {
    for (const { broker, site } of this.connections) for (const monitor of [broker, site]) monitor.land();
  }

  finishReading(): void {
    for (const { broker, site } of this.connections)
      for (const monitor of [broker, site]) if (monitor.finishReading()) this.#dueMs = 0;
  }

  decide(): void {
    const world = this.#world;
    if (this.connections.length === 0) {
      if (this.downFor-- > 0) return;
      this.#start();
    }
    if (world.nowMs < this.#dueMs) return;
    this.#dueMs = world.nowMs + RESYNC_MS;
    const decided = this.#decideAll();
    const decisions = [decided.remote, decided.link, decided.plan];
    this.decided = decided;
    this.readRequests = decisions.map(({ readRequest }) => readRequest);
    const actions = decisions.flatMap((decision) => decision.actions);
    for (const connection of this.connections) connection.submit(actions);
    // Writing to the API server has a queue of its own.
    if (world.random.chance(0.7)) this.#write(decided);
    world.tell({ is: "decided", install: this });
  }

  /** As the real check before each change: the first journal that was last seen to answer is read afresh. */
  confirms(action: Action): boolean {
    const { pair, remote, link, plan } = this.decided as Decided;
    const term = [remote, link, plan].find(({ actions }) => actions.includes(action))?.readRequest.ownershipTerm;
    if (!term) return true;
    const [own, other] = pair[0].name === action.on ? [0, 1] : [1, 0];
    const journalSide = this.connections[[own, other].find((index) => pair[index]?.facts) ?? -1];
    return journalSide?.reachesBroker === true && !isOusted(term, journalSide.cluster.control);
  }

  /** Once a replacement is accepted, the Cluster's status pins the identity that is seen next. */
  #pin({ cluster: { name }, broker }: Connection): ClusterResource {
    const resource = this.stored.clusters[name] as ClusterResource;
    const identity = pinnedIdentity(resource) ?? identityOf(broker.last?.facts) ?? resource.status?.identity;
    if (identity === resource.status?.identity) return resource;
    const withIdentity = { ...resource, status: { identity } };
    this.stored = { ...this.stored, clusters: { ...this.stored.clusters, [name]: withIdentity } };
    return withIdentity;
  }

  #start(): void {
    const connections = this.#world.clusters.map((cluster) => new Connection(this.#world, this, cluster));
    this.connections = connections;
    this.actors = connections
      .flatMap(({ broker, site }) => [broker, site])
      .map((monitor) => () => this.connections === connections && monitor.act());
    this.#dueMs = 0;
  }

  #decideAll(): Decided {
    const { nowMs, random } = this.#world;
    const { remote, secret } = this.stored;
    const link = { ...this.stored.link, status: this.decided?.link.status ?? this.stored.link.status };
    const plan = { ...this.stored.plan, status: this.decided?.plan.status ?? this.stored.plan.status };
    const pair = pairUp("dr", ...(this.connections.map((it) => it.side(this.#pin(it))) as Pair));
    const context = { now: { ms: nowMs, monotonicMs: nowMs }, deletingForMs: undefined, install: { id: this.name } };
    const id = (0x100000 + random.below(0xf00000)).toString(16);
    const newGeneration = { format: 1 as const, id, seed: id, createdMs: nowMs };
    const given = new Map();
    const credentials = { remote: "dr/a-b", generation: generationIn(secret), given };
    const goal = linkGoal(pair, plan);
    const input = { link, pair, remote, credentials, plan, goal, conflictingLink: undefined, pods: PODS, ...context };
    const clients = plan.spec.clients ? CLIENTS : [];
    return {
      pair,
      remote:
        this.#restingRemote(pair) ??
        decideRemote({
          remote,
          pair,
          secret,
          given,
          links: [link],
          linksInNamespace: [link],
          newGeneration,
          ...context,
        }),
      link: decideLink(input),
      plan: decidePlan({ plan, pair, links: new Map([[link.metadata.name, input]]), clients, ...context }),
    };
  }

  /** Each resource has its own queue, so a Remote with nothing to do may be decided less often than a plan. */
  #restingRemote(pair: Pair): Decided["remote"] | undefined {
    const { decided } = this;
    const { remote, secret } = this.stored;
    const inputs = [
      remote.metadata,
      secret,
      ...pair.flatMap(({ facts }) => [
        facts?.control.get(LINK_KEY),
        facts?.control.get(OWNER_KEY),
        facts?.rights.grants.length,
      ]),
    ];
    const same = inputs.every((input, index) => input === this.#remoteInputs[index]);
    this.#remoteInputs = inputs;
    const resting =
      decided?.remote.outcome.reason === "CredentialsWork" &&
      decided.remote.actions.length === 0 &&
      !decided.remote.secret;
    return same && resting && this.#world.random.chance(0.8) ? decided.remote : undefined;
  }

  #write({ remote, link, plan }: Decided): void {
    const { stored } = this;
    this.stored = {
      ...stored,
      remote: { ...stored.remote, status: remote.status },
      link: { ...stored.link, status: link.status },
      plan: { ...stored.plan, status: plan.status },
      secret: (remote.secret as Secret | undefined) ?? stored.secret,
    };
    if (remote.secret) this.#dueMs = 0;
  }
}

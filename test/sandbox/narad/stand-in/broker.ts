import type { Login } from "../client.ts";
import { Account } from "./accounts.ts";
import type { Audited } from "./audit.ts";
import { Refusal } from "./http.ts";
import { Ingress } from "./ingress.ts";
import type { Features } from "./release.ts";
import type { Topic } from "./topic.ts";

/** Everything that one node knows. */
export class Broker {
  readonly features: Features;
  readonly nodeId: string;
  readonly accounts = new Map<string, Account>();
  readonly topics = new Map<string, Topic>();
  readonly ingress = new Ingress((change) => this.audit(change));
  /** By user; a batch counts as its `max`. */
  readonly openConsumes = new Map<string, number>();
  address = "";
  startedAtMs = Date.now();
  /** The metrics page's gauges, as of their last refresh. */
  gauges = "";
  metricsHidden = false;
  audit: (change: Audited) => void = () => undefined;
  #inventedKeys = 0;

  constructor(features: Features, nodeId: string, admin: Login) {
    this.features = features;
    this.nodeId = nodeId;
    this.accounts.set(admin.username, new Account(admin, [], true));
  }

  topic(name: string): Topic {
    const topic = this.topics.get(name);
    if (!topic) throw new Refusal(404, "topic not found");
    return topic;
  }

  authenticate(login: Login | undefined): Account {
    const account = login && this.accounts.get(login.username);
    if (!account?.logIn(login?.password ?? "")) throw new Refusal(401, "authentication required");
    return account;
  }

  inventKey(): Buffer {
    return Buffer.from(`key-${(++this.#inventedKeys).toString(36)}`);
  }
}

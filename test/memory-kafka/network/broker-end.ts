import type { Credentials } from "../../../brokers/kafka/connection/sasl.ts";
import { API_VERSIONS } from "../../../brokers/kafka/protocol/apis.ts";
import { required } from "../../../common/required.ts";
import type { Served } from "../calls/call.ts";
import { SPOKEN, servedAs } from "../calls/served.ts";
import type { BrokerNode } from "../state/brokers.ts";
import type { ClusterState } from "../state/cluster-state.ts";
import { answerLogin, LOG_IN } from "./login.ts";

export interface Request {
  api: Served["api"];
  args: unknown[];
  onAnswer(reply: unknown): void;
}

/** A broker's end of one connection. Like Kafka, it begins a request only once it has answered the one before. */
export class BrokerEnd {
  readonly #state: ClusterState;
  readonly #broker: BrokerNode;
  readonly #onHangUp: () => void;
  readonly #queue: Request[] = [];
  #user: string | undefined;
  #isOpen = true;

  constructor(state: ClusterState, broker: BrokerNode, onHangUp: () => void) {
    this.#state = state;
    this.#broker = broker;
    this.#onHangUp = onHangUp;
    broker.connections.add(this.hangUp);
  }

  receive(request: Request): void {
    if (this.#queue.push(request) === 1) void this.#work();
  }

  /** The requests that have not begun are never performed. */
  readonly hangUp = (): void => {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#broker.connections.delete(this.hangUp);
    this.#onHangUp();
  };

  /** An exception here is a fault of the model, and is left to fail the test as an unhandled rejection. */
  async #work(): Promise<void> {
    for (let request = this.#queue[0]; request && this.#isOpen; request = this.#queue[0]) {
      const reply = await this.#answer(request);
      this.#queue.shift();
      if (this.#isOpen) request.onAnswer(reply);
    }
  }

  #answer({ api, args }: Request): unknown {
    if (api === API_VERSIONS) return SPOKEN;
    if (api === LOG_IN) {
      const reply = answerLogin(this.#state.users, args[0] as Credentials);
      if ("user" in reply) this.#user = reply.user;
      return reply;
    }
    const user = required(this.#user, "a login before any other request");
    return servedAs(api).answer({ state: this.#state, broker: this.#broker, user }, ...args);
  }
}

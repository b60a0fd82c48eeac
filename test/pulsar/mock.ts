import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import type { Broker } from "../../brokers/api/broker.ts";
import type { Connection } from "../../brokers/api/model/connection.ts";
import { connect } from "../../brokers/drivers.ts";

export interface Asked {
  method: string;
  /** Below /admin/v2/, with its query. */
  path: string;
  authorization: string | undefined;
  body: string;
}

export interface Said {
  status?: number;
  body?: unknown;
  location?: string;
}

export const CONFIGURATION = {
  clusterName: "a",
  authenticationEnabled: "true",
  authorizationEnabled: "true",
  authorizationProvider: "org.apache.pulsar.broker.authorization.PulsarAuthorizationProvider",
  superUserRoles: "[admin, broker]",
  systemTopicEnabled: "true",
  topicLevelPoliciesEnabled: "true",
  enableReplicatedSubscriptions: "true",
  replicatorPrefix: "pulsar.repl",
  bookkeeperClientRackawarePolicyEnabled: "true",
  bookkeeperClientRegionawarePolicyEnabled: "false",
};

const USUAL: Record<string, unknown> = {
  "brokers/configuration/runtime": CONFIGURATION,
  "brokers/a": ["broker-0:8080"],
  "brokers/a/broker-0%3A8080/ownedNamespaces": {},
  "brokers/version": "4.2.4",
};

/** A loopback server for one test. Where `answer` says nothing it describes one broker, and otherwise gives 404 or 204. */
export async function mockPulsar(answer: (asked: Asked) => Said | undefined = () => undefined) {
  const asked: Asked[] = [];
  const server = createServer(async (request, response) => {
    const { method = "", url = "", headers } = request;
    const body = Buffer.concat(await request.toArray()).toString();
    const now = { method, path: url.replace("/admin/v2/", ""), authorization: headers.authorization, body };
    asked.push(now);
    const known = USUAL[now.path.replace(/\?.*/, "")];
    const usual = known ? { body: known } : { status: method === "GET" ? 404 : 204 };
    const said: Said = answer(now) ?? usual;
    response.writeHead(said.status ?? 200, said.location ? { location: said.location } : {});
    response.end(JSON.stringify(said.body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { port, url: `http://127.0.0.1:${port}`, asked, writes: () => asked.filter(({ method }) => method !== "GET") };
}

export function connectionTo(endpoints: string[], more: Partial<Connection> = {}): Connection {
  const login = { username: "admin", password: "secret-token" };
  return { driver: "pulsar", endpoints, tls: { disabled: true }, login, ...more };
}

export function driverFor(endpoints: string[], more?: Partial<Connection>): Broker {
  const broker = connect(connectionTo(endpoints, more));
  onTestFinished(broker.close);
  return broker;
}

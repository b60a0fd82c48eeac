// Has the product's processes reach the simulated world where they would reach the real one.
import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";
import { Agent } from "undici";
import { SOCKETS } from "../../../brokers/kafka/connection/network.ts";
import type { TransportOptions } from "../../../brokers/kafka/connection/transport.ts";
import { required } from "../../../common/required.ts";
import { authenticate } from "../../memory-kafka/network/login.ts";
import { type Dispatched, dispatch, type Handler } from "../../memory-kube/http.ts";
import type { Handler as NaradHandler } from "../../memory-narad/http.ts";
import type { Replace } from "../../virtual-time/ambient.ts";
import type { Process } from "../../virtual-time/scheduler.ts";
import type { Machine } from "./machine.ts";
import { sendToNarad } from "./narad/requests.ts";
import type { World } from "./world.ts";

export function wire(world: World, replace: Replace): void {
  const machineOf = (process: Process): Machine => required(world.machines.get(process), "a process's machine");
  replace(SOCKETS, "dial", (process, options: TransportOptions) => machineOf(process).network.dial(options, process));
  replace(SOCKETS, "authenticate", (_, ...args: Parameters<typeof authenticate>) => authenticate(...args));
  replace(
    Agent.prototype,
    "dispatch",
    function (this: Agent, process, sent: Dispatched, handler: Handler & NaradHandler) {
      const [machine, origin] = [machineOf(process), String(sent.origin)];
      const region = world.regions.find(({ broker }) => broker.connection.endpoints[0] === origin);
      if (region) return sendToNarad(world, { machine, process, agent: this, to: region }, sent, handler);
      const server = required(
        world.apiServers.find(({ url }) => origin.startsWith(url)),
        `a server at ${origin}`,
      );
      const mishap = machine.drawMishap(sent.method, server.url);
      dispatch({ server, path: machine.pathTo(server), clock: process, mishap }, sent, handler);
    },
  );
  // Salting is slow on purpose. The driver and the brokers both make one round of it here.
  const { pbkdf2Sync } = crypto;
  replace(crypto, "pbkdf2Sync", (_, password: string, salt: Buffer, _rounds: number, bytes: number, hash: string) =>
    pbkdf2Sync(password, salt, 1, bytes, hash),
  );
  syncBuiltinESMExports();
}

import type { Broker } from "./broker.ts";
import type { Addresses, Connection } from "./model/connection.ts";
import type { Traits } from "./traits.ts";

/** The part of a driver that does no I/O, and that the operator's decisions may therefore import. */
export interface DriverDescription {
  traits: Traits;
  /** Throws, naming the cure, if the connection's addresses make no sense for this broker. */
  addresses(connection: Omit<Connection, "login">): Addresses;
}

/** Support for one kind of broker. brokers/README.md says how to add one. */
export interface Driver extends DriverDescription {
  /** Dials nothing until the first call. */
  connect(connection: Connection): Broker;
}

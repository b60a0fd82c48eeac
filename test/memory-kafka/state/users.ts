import { pbkdf2Sync } from "node:crypto";
import { ScramMechanisms } from "@platformatic/kafka";
import { getOrCreate } from "../../../common/collections.ts";
import { Refusal } from "../refusal.ts";

/** The one mechanism that the listener offers. */
export const MECHANISM = { name: "SCRAM-SHA-512", code: ScramMechanisms.SCRAM_SHA_512 };
const ITERATIONS = { least: 4096, most: 16_384 };

interface Credential {
  iterations: number;
  accepts(password: string): boolean;
}

interface Salted {
  mechanism: number;
  iterations: number;
  salt: Buffer;
  saltedPassword: Buffer;
}

/** The SCRAM users. As on Kafka, a connection outlives the credential that it logged in with. */
export class Users {
  /** By user, and then by mechanism. */
  readonly credentials = new Map<string, Map<number, Credential>>();

  /** For a test's own users, which are spared the cost of salting. */
  add(user: string, password: string): void {
    this.#set(user, MECHANISM.code, { iterations: ITERATIONS.least, accepts: (given) => given === password });
  }

  upsert(user: string, { mechanism, iterations, salt, saltedPassword }: Salted): void {
    if (user === "" || iterations < ITERATIONS.least || iterations > ITERATIONS.most)
      throw new Refusal("UNACCEPTABLE_CREDENTIAL");
    const tried = new Map<string, boolean>();
    const isRight = (password: string): boolean =>
      pbkdf2Sync(password, salt, iterations, saltedPassword.length, "sha512").equals(saltedPassword);
    this.#set(user, mechanism, { iterations, accepts: (given) => getOrCreate(tried, given, () => isRight(given)) });
  }

  delete(user: string, mechanism: number): void {
    const own = this.credentials.get(user);
    if (!own?.delete(mechanism)) throw new Refusal("RESOURCE_NOT_FOUND");
    if (own.size === 0) this.credentials.delete(user);
  }

  accepts(user: string, password: string): boolean {
    return this.credentials.get(user)?.get(MECHANISM.code)?.accepts(password) ?? false;
  }

  #set(user: string, mechanism: number, credential: Credential): void {
    getOrCreate(this.credentials, user, () => new Map()).set(mechanism, credential);
  }
}

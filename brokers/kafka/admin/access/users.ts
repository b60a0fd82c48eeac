import { pbkdf2Sync, randomBytes } from "node:crypto";
import { ScramMechanisms } from "@platformatic/kafka";
import type { Address, Login } from "../../../api/model/connection.ts";
import { hasCode } from "../../../api/model/errors.ts";
import type { KafkaClient } from "../../client/client.ts";
import type { Session } from "../../connection/session.ts";
import { ALTER_USERS, DESCRIBE_USERS, METADATA } from "../../protocol/apis.ts";
import { check } from "../../protocol/errors.ts";
import { awaitEveryBroker, controllerOf } from "../every-broker.ts";

/** Kafka accepts from 4,096 to 16,384 iterations. */
const ITERATIONS = 8192;
const MECHANISMS = [
  { name: "SCRAM-SHA-256", mechanism: ScramMechanisms.SCRAM_SHA_256, hash: "sha256", bytes: 32 },
  { name: "SCRAM-SHA-512", mechanism: ScramMechanisms.SCRAM_SHA_512, hash: "sha512", bytes: 64 },
];

export async function listUsers(session: Session): Promise<string[]> {
  const reply = await session.call(DESCRIBE_USERS, []);
  check([reply], "list the SCRAM users");
  return reply.results.map(({ user }) => user);
}

/** Sets the password for every SCRAM mechanism that the listener offers, since an application may use either. */
export async function putUser(client: KafkaClient, login: Login): Promise<void> {
  const controller = client.session(await controllerOf(client));
  await controller.pick(ALTER_USERS);
  // Redpanda keeps only the last mechanism that was set for a user, so the one that the administrator uses goes last.
  const offered = MECHANISMS.filter(({ name }) => controller.offered.includes(name)).toSorted(
    (a, b) => Number(a.name === controller.mechanism) - Number(b.name === controller.mechanism),
  );
  for (const { mechanism, hash, bytes } of offered) {
    const salt = randomBytes(24);
    const saltedPassword = pbkdf2Sync(login.password, salt, ITERATIONS, bytes, hash);
    const upsertion = { name: login.username, mechanism, iterations: ITERATIONS, salt, saltedPassword };
    check((await controller.call(ALTER_USERS, [], [upsertion])).results, `set up ${login.username}`);
  }
  await awaitEveryBroker(client, `the login of ${login.username}`, (broker) =>
    tryLogin(client, login, broker).then(
      () => true,
      (error: unknown) => (hasCode(error, "authFailed") ? false : Promise.reject(error)),
    ),
  );
}

export async function deleteUser(client: KafkaClient, name: string): Promise<void> {
  const controller = client.session(await controllerOf(client));
  for (const { mechanism } of MECHANISMS) {
    check(
      (await controller.call(ALTER_USERS, [{ name, mechanism }], [])).results,
      `delete ${name}`,
      "RESOURCE_NOT_FOUND",
    );
  }
  const isGone = async (broker: Address): Promise<boolean> => !(await listUsers(client.session(broker))).includes(name);
  await awaitEveryBroker(client, `the deletion of ${name}`, isGone);
}

export async function tryLogin(client: KafkaClient, login: Login, broker?: Address): Promise<void> {
  const user = client.as(login);
  try {
    await (broker ? user.session(broker).call(METADATA, [], false, false) : user.layout([]));
  } finally {
    user.close();
  }
}

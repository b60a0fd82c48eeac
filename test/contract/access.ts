import { expect } from "vitest";
import type { Grant } from "../../brokers/api/access.ts";
import { type Clause, newTopic, newUser, type Subject } from "./harness.ts";

async function grantsOf({ broker }: Subject, username: string): Promise<string[]> {
  const { grants } = await broker.access.list();
  return grants.flatMap(({ user, right, resource }) => (user === username ? `${right} ${resource}` : [])).sort();
}

export function userClauses(clause: Clause): void {
  clause("creates a user with no rights, changes its password and deletes it, repeatably", async (subject) => {
    const { users, tryLogin } = subject.broker;
    const login = await newUser(subject);
    await tryLogin(login);
    expect(await grantsOf(subject, login.username)).toEqual([]);

    const changed = { ...login, password: "another-long-password" };
    await users.putUser(changed);
    await tryLogin(changed);
    await expect(tryLogin(login)).rejects.toMatchObject({ code: "authFailed" });

    await users.deleteUser(login.username);
    await users.deleteUser(login.username);
    await expect(tryLogin(changed)).rejects.toMatchObject({ code: "authFailed" });
  });

  clause("lists a user that it made as no superuser", async (subject) => {
    const { username } = await newUser(subject);
    expect((await subject.broker.access.list()).users).toContainEqual({ name: username, superuser: false });
  });
}

export function accessClauses(clause: Clause): void {
  clause("names the superusers", async ({ broker, cluster }) => {
    const { users } = await broker.access.list();
    expect(users).toContainEqual({ name: cluster.connection.login.username, superuser: true });
  });

  clause("gives and takes exactly the grants named", async (subject) => {
    const { access } = subject.broker;
    const [{ username: user }, { username: other }] = [await newUser(subject), await newUser(subject)];
    const topic = await newTopic(subject);
    // A whole namespace, where topics have those.
    const wide = topic.includes("/") ? topic.replace(/[^/]+$/, "*") : `${topic}*`;
    const fenced: Grant = { user, right: "write", resource: topic };
    const rest: Grant[] = [
      { user, right: "read", resource: topic },
      { user, right: "write", resource: wide },
      { user: other, right: "write", resource: topic },
    ];
    for (const _ of [1, 2]) await access.set([fenced, ...rest], true);
    expect(await grantsOf(subject, user)).toEqual([`read ${topic}`, `write ${topic}`, `write ${wide}`].sort());
    for (const _ of [1, 2]) await access.set([fenced, { ...fenced, user: "long-gone" }], false);
    expect(await grantsOf(subject, user)).toEqual([`read ${topic}`, `write ${wide}`]);
    expect(await grantsOf(subject, other)).toEqual([`write ${topic}`]);
  });

  clause("a right that is taken bites on the very next request", async (subject) => {
    const [topic, login] = [await newTopic(subject), await newUser(subject)];
    const grants: Grant[] = [{ user: login.username, right: "write", resource: topic }];
    for (const granted of [true, false, true]) {
      await subject.broker.access.set(grants, granted);
      expect(await subject.cluster.produce(topic, { payload: "{}" }, login)).toBe(granted);
    }
  });

  clause("tells a wrong login from a missing right, and takes a new login while connected", async (subject) => {
    const { connection } = subject.cluster;
    const broker = subject.connect({ ...connection, login: { username: "nobody", password: "wrong" } });
    try {
      await expect(broker.access.list()).rejects.toMatchObject({ code: "authFailed" });
      broker.useLogin(await newUser(subject));
      await expect(broker.access.list()).rejects.toMatchObject({ code: "forbidden" });
      broker.useLogin(connection.login);
      expect((await broker.access.list()).users).not.toEqual([]);
    } finally {
      await broker.close();
    }
  });
}

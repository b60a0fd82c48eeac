import { expect, test, vi } from "vitest";
import type { Broker } from "../../../brokers/api/broker.ts";
import { BrokerError } from "../../../brokers/api/model/errors.ts";
import { loginKey } from "../../../operator/decide/model/side.ts";
import { BrokerProbe } from "../../../operator/observe/broker/probe.ts";
import { useFakeClock } from "../fake-clock.ts";

useFakeClock();

const login = { username: "app", password: "hunter2" };

function fake() {
  const state = { version: 1, reads: [] as string[], unlistedUsers: false };
  const readers = vi.fn(async () => ["shop"]);
  const read = async <T>(what: string, value: T): Promise<T> => {
    state.reads.push(what);
    return value;
  };
  const tryLogin = vi.fn(async () => undefined);
  const broker = {
    describe: async () => ({}),
    readers,
    topics: () => read("topics", new Map()),
    journal: (name: string) => ({
      read: () => read(name, new Map([["pod", { key: "pod", version: state.version, value: {} }]])),
      maintain: () => Promise.reject(new Error("not now")),
    }),
    access: {
      list: () => read("rights", { users: [{ name: "app" }], grants: [], unlistedUsers: state.unlistedUsers }),
    },
    users: { putUser: vi.fn() },
    tryLogin,
  };
  return { probe: new BrokerProbe("a", broker as unknown as Broker), state, tryLogin, readers };
}

test("reads rights after the control journal, and topics after rights", async () => {
  const { probe, state } = fake();
  await probe.observe([]);
  expect(state.reads.filter((what) => what !== "progress")).toEqual(["control", "rights", "topics"]);
});

test("skips a journal write that was decided on another entry than the one now there", async () => {
  const { probe, state } = fake();
  state.version = 2;
  // The fake journal has no `put`, so a write would throw.
  await expect(probe.perform({ do: "journal", key: "pod", value: {}, ifVersion: 1 })).resolves.toBeUndefined();
  await expect(probe.perform({ do: "journal", key: "pod", value: {}, ifVersion: 2 })).rejects.toThrow("put");
});

test("a login is unknown during an outage, and a refusal stands until the user is set up again", async () => {
  const { probe, tryLogin } = fake();
  const works = async (): Promise<boolean | undefined> =>
    (await probe.observe([{ clusters: ["a"], logins: [{ on: "a", login }] }])).logins.get(loginKey(login));
  tryLogin
    .mockRejectedValueOnce(new BrokerError("unavailable", ""))
    .mockRejectedValueOnce(new BrokerError("authFailed", ""));
  expect([await works(), await works(), await works()]).toEqual([undefined, false, false]);
  await probe.perform({ do: "putUser", login });
  expect(await works()).toBe(true);
});

test("the login of an unlisted user is tried only where there can be one", async () => {
  const { probe, state } = fake();
  const readRequests = [{ clusters: ["a"], logins: [{ on: "a", login: { ...login, username: "CN=app" } }] }];
  expect((await probe.observe(readRequests)).logins.size).toBe(0);
  state.unlistedUsers = true;
  expect([...(await probe.observe(readRequests)).logins.values()]).toEqual([true]);
});

test("readers are read only when asked for, and a failure counts as none", async () => {
  const { probe, readers } = fake();
  const on = async (name: string) =>
    (await probe.observe([{ clusters: ["a", "b"], readers: { on: name, topics: ["orders"] } }])).readers?.get("orders");
  expect([await on("b"), readers.mock.calls.length, await on("a")]).toEqual([undefined, 0, ["shop"]]);
  readers.mockRejectedValueOnce(new BrokerError("unavailable", ""));
  expect(await on("a")).toEqual([]);
});

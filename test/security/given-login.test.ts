import { expect, test } from "vitest";
import { unlessAdministrator } from "../../operator/decide/credentials/logins.ts";
import { Region } from "../failover/region.ts";

const given = (username: string) => ({ login: { username, password: "PASSWORD-MARKER" } });

test("a login that is the Cluster's own, or a superuser's, is not given to replicators", () => {
  const side = new Region("a").observe([]);
  const problem = {
    state: "stalled",
    message: expect.stringContaining("Secret copier holds an administrator's login"),
  };
  expect(unlessAdministrator(given("admin"), side, "copier")).toEqual({ problem: expect.objectContaining(problem) });
  expect(unlessAdministrator(given("unlisted"), side, "copier", true).login).toBeUndefined();
  expect(unlessAdministrator(given("copier"), side, "copier")).toEqual(given("copier"));
});

test("where every login has one name, as on Event Hubs, only the Cluster's own is refused", () => {
  const region = Object.assign(new Region("a"), { cannotManage: { users: "No API.", rights: "No API." } });
  const refused = [false, true].map(
    (same) => !unlessAdministrator(given("admin"), region.observe([]), "copier", same).login,
  );
  expect(refused).toEqual([false, true]);
});

import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../brokers/drivers.ts";
import { startTestNarad } from "../support/brokers.ts";

test("a right counts as held until every node has applied its removal", async () => {
  const narad = await startTestNarad("a", "3.2");
  const broker = connect({ ...narad.connection, endpoints: [narad.url, `${narad.url}/lagging`] });
  onTestFinished(async () => {
    await broker.close();
    await narad.stop();
  });
  const grants = [{ action: "produce" as const, patterns: ["orders"] }];
  await narad.client.createUser("shop", "password", grants);
  let seenByLaggingNode = grants;
  narad.standIn.intercept(({ path }) =>
    path.startsWith("/lagging/")
      ? { status: 200, body: JSON.stringify({ username: "shop", grants: seenByLaggingNode }) }
      : undefined,
  );

  const grant = { user: "shop", right: "write", resource: "orders" } as const;
  await expect(broker.access.set([grant], false)).rejects.toThrow("has not applied");
  expect((await broker.access.list()).grants).toEqual([grant]);
  seenByLaggingNode = [];
  expect((await broker.access.list()).grants).toEqual([]);
});

test("a password is set through a node that is not the leader", async () => {
  const narad = await startTestNarad("a", "2.0");
  const broker = connect(narad.connection);
  onTestFinished(() => broker.close().finally(narad.stop));
  await narad.client.createUser("shop", "password", []);
  narad.standIn.intercept(({ path }) => (path.endsWith("/password") ? { status: 200, body: {} } : undefined));
  await expect(broker.users?.putUser({ username: "shop", password: "another" })).resolves.toBeUndefined();
});

/** A cluster whose first endpoint, which the driver uses, still shows the grants that `shop` had at first. */
async function behindOnFirstNode() {
  const narad = await startTestNarad("a", "2.0");
  const broker = connect({ ...narad.connection, endpoints: [`${narad.url}/behind`, narad.url] });
  onTestFinished(() => broker.close().finally(narad.stop));
  await narad.client.createUser("shop", "password", [{ action: "produce", patterns: ["invoices", "mail"] }]);
  const old = { username: "shop", grants: [{ action: "produce", patterns: ["orders", "mail"] }], updated_at_ms: 1 };
  narad.standIn.intercept(({ path }) =>
    path.startsWith("/behind/")
      ? { status: 200, body: JSON.stringify(path.endsWith("/users") ? [old] : old) }
      : undefined,
  );
  return { narad, access: broker.access };
}

const writing = (resource: string) => ({ user: "shop", right: "write", resource }) as const;

test("a node that is behind is named with what it still allows, and its grants are not taken for the cluster's", async () => {
  const { narad, access } = await behindOnFirstNode();
  expect(await access.list()).toMatchObject({
    grants: [writing("invoices"), writing("mail")],
    staleNodes: [{ node: new URL(narad.url).host, grants: [writing("orders")] }],
  });
});

test("a change of grants does not write back those of a node that is behind", async () => {
  const { narad, access } = await behindOnFirstNode();
  await expect(access.set([writing("mail")], false)).rejects.toThrow("has not applied");
  expect((await narad.client.request("GET", "/v1/users/shop")).json()).toMatchObject({
    grants: [{ action: "produce", patterns: ["invoices"] }],
  });
});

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

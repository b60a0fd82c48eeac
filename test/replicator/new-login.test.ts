import { expect, test, vi } from "vitest";
import { waitFor } from "../sandbox/process.ts";
import { setUp } from "./harness.ts";

// A pod that sits out its back-off would otherwise pass, half a minute late.
vi.mock("../../brokers/api/model/backoff.ts", async (original) => ({
  ...(await original()),
  retryDelayMs: () => 3_600_000,
}));

test("a new login ends the back-off from a refused one, so the pod follows its orders again", async (context) => {
  const { b, link } = await setUp(context);
  link.start();
  await link.heartbeats(0);
  await b.client.request("DELETE", `/v1/users/${link.user()}`);
  await waitFor("the refusal", () => link.logged.some((line) => /"journal".*"authFailed"/.test(line)));

  await link.rotate();
  await waitFor("the new login to work", () => link.logged.some((line) => line.includes("working again")));
  await link.drain(2);
  expect(await link.snapshots()).toMatchObject([{ user: link.user(), positioned: 2 }]);
});

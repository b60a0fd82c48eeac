import { expect, test } from "vitest";
import { connect } from "../../brokers/drivers.ts";
import { BrokerProbe } from "../../operator/observe/broker/probe.ts";
import { startTestNarad } from "../support/brokers.ts";

const key = "owner/dr/a/b";

test("a takeover is noticed before the next change, without waiting for an observation", async ({ onTestFinished }) => {
  const narad = await startTestNarad("a", "3.2");
  const [first, second] = [0, 1].map(() => new BrokerProbe("a", connect(narad.connection))) as [
    BrokerProbe,
    BrokerProbe,
  ];
  onTestFinished(async () => {
    await Promise.all([first.close(), second.close()]);
    await narad.stop();
  });
  const owner = (install: string, term: number) => ({ install, term, sinceTime: "", identities: {} });
  await first.perform({ do: "createJournals" });
  await first.perform({ do: "journal", key, value: owner("first", 1) });
  await first.confirm({ key, install: "first", term: 1 });
  await expect(second.confirm({ key, install: "second", term: 1 })).rejects.toThrow("taken over");

  await second.confirm({ key, install: "second", term: 2 });
  await second.perform({ do: "journal", key, value: owner("second", 2) });
  await expect(first.confirm({ key, install: "first", term: 1 })).rejects.toThrow("taken over");

  for (const value of ["one", "other"]) await first.perform({ do: "journal", key: "identity", value, ifVersion: 0 });
  expect((await second.observe([])).control.get("identity")?.value).toBe("one");
});

import { expect, test, vi } from "vitest";
import { IDENTITY_KEY } from "../../brokers/api/identity.ts";
import { BrokerProbe } from "../../operator/observe/broker/probe.ts";
import { emptyArchive, useStore } from "./harness.ts";

useStore();

test("of two installs that both find a bucket new, the second keeps the identity that the first gave it", async () => {
  const { connect } = emptyArchive();
  const [first, second] = [connect(), connect()];
  await first.journal("control").create();
  const journal = second.journal("control");
  vi.spyOn(second, "journal").mockReturnValue(journal);
  vi.spyOn(journal, "read").mockResolvedValueOnce(await journal.read());

  for (const [value, broker] of Object.entries({ first, second }))
    await new BrokerProbe("bucket", broker).perform({
      do: "journal",
      on: "bucket",
      key: IDENTITY_KEY,
      value,
      ifVersion: 0,
    });
  expect((await connect().journal("control").read()).get(IDENTITY_KEY)?.value).toBe("first");
});

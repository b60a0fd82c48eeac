import { test } from "vitest";
import { connect } from "../../brokers/drivers.ts";
import { narad } from "../../brokers/narad/driver.ts";
import { DAY_MS, HOUR_MS } from "../../common/duration.ts";
import { type LinkSpec, linkKind } from "../../crds/schema/link.ts";
import type { PairedLink } from "../../operator/decide/link/model/input.ts";
import { purgeReport } from "../../operator/decide/link/purges/report.ts";
import { withPurges } from "../../operator/decide/link/purges/schedule.ts";
import { decideTopics } from "../../operator/decide/link/topic-sync/decide.ts";
import { startTestNarad } from "../support/brokers.ts";
import { firstLinkRecord } from "../support/link-record.ts";

test("a cut in retention waits a day if it would expire the standby's records, and otherwise follows at once", async ({
  expect,
  onTestFinished,
}) => {
  const [a, b] = await Promise.all([startTestNarad("a"), startTestNarad("b")]);
  const brokers = { a: connect(a.connection), b: connect(b.connection) };
  onTestFinished(async () => {
    await Promise.all([brokers.a.close(), brokers.b.close()]);
    await Promise.all([a.stop(), b.stop()]);
  });
  const spec = linkKind.spec.parse({ remote: "r", source: "a", topics: ["orders"] }) as LinkSpec;
  const { traits } = narad;
  let record = firstLinkRecord("orders", {});

  /** One round of the operator's decisions, so many days from now. Gives the standby's retention and what is pending. */
  async function decide(days: number) {
    const sideOf = async (name: "a" | "b") => ({
      name,
      broker: { traits },
      facts: { info: { hiddenSettings: [] }, progress: new Map(), topics: await brokers[name].topics(["orders"]) },
    });
    const input = {
      link: { metadata: { namespace: "test", name: "orders" }, spec },
      pair: [await sideOf("a"), await sideOf("b")],
      now: { ms: Date.now() + days * DAY_MS, monotonicMs: performance.now() },
    } as unknown as PairedLink;
    const [source = expect.unreachable(), target = expect.unreachable()] = input.pair.map(({ facts }) => facts);
    record = withPurges(input, record);
    const { flow, actions } = decideTopics({ ...record, spec, source, target, traits });
    record = { ...record, flow };
    for (const action of actions) if (action.do === "ensureTopic") await brokers.b.ensureTopic(action.topic);
    return [(await b.client.topic("orders"))?.retention_ms, purgeReport(input, record, true).shown];
  }
  const cutTo = (ms: number) => a.client.request("PATCH", "/v1/topics/orders", { retention_ms: ms });

  await a.client.createTopic("orders", { retention_ms: 7 * DAY_MS });
  await decide(0);
  await decide(0);
  await cutTo(6 * DAY_MS);
  // The standby is empty, however old its files are.
  expect(await decide(10)).toEqual([6 * DAY_MS, undefined]);

  await b.client.produce("orders", { order: 1 });
  await expect.poll(() => b.client.readAll("orders"), { timeout: 20_000 }).toHaveLength(1);
  await cutTo(5 * DAY_MS);
  expect(await decide(4)).toEqual([5 * DAY_MS, undefined]);

  await cutTo(2 * HOUR_MS);
  expect(await decide(4)).toMatchObject([5 * DAY_MS, [{ topic: "orders", retention: "1d" }]]);
  expect((await decide(4.9))[0]).toBe(5 * DAY_MS);
  expect((await decide(5))[0]).toBe(DAY_MS);
  expect(await decide(5)).toEqual([DAY_MS, undefined]);
});

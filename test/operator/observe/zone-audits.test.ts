import { expect, test, vi } from "vitest";
import type { Broker } from "../../../brokers/api/broker.ts";
import type { ZoneAudit } from "../../../brokers/api/zones.ts";
import { range } from "../../../common/collections.ts";
import type { ReadRequest } from "../../../operator/decide/model/decision.ts";
import { BrokerProbe } from "../../../operator/observe/broker/probe.ts";
import { REST_MS, TOO_OLD_MS } from "../../../operator/observe/broker/zone-audits.ts";
import { pass, useFakeClock } from "../fake-clock.ts";

useFakeClock();

const WELL: ZoneAudit = { zones: ["a", "b", "c"], faults: [], unknown: [] };
const OUTDATED = { value: { unknown: [expect.stringContaining("changed")] } };

function fake() {
  const auditZones = vi.fn(async (_patterns: string[]) => WELL);
  const state = { partitions: 1 };
  const broker = {
    describe: async () => ({}),
    topics: async (names: string[]) => new Map(names.map((name) => [name, { value: { id: name, ...state } }])),
    journal: () => ({ read: async () => new Map() }),
    access: { list: async () => ({ users: [], grants: [] }) },
    auditZones,
  };
  const probe = new BrokerProbe("a", broker as unknown as Broker);
  async function zonesAfter(ms: number, readRequest: Partial<ReadRequest> = {}) {
    await pass(ms);
    return (await probe.observe([{ clusters: ["a"], audited: ["orders"], topics: ["orders"], ...readRequest }])).zones;
  }
  return { auditZones, state, zonesAfter };
}

test("nothing is audited while nothing is linked", async () => {
  const { auditZones, zonesAfter } = fake();
  expect([await zonesAfter(0, { audited: [] }), auditZones.mock.calls]).toEqual([undefined, []]);
});

test("an audit that hangs delays no observation, and the one before it expires", async () => {
  const { auditZones, zonesAfter } = fake();
  expect([await zonesAfter(0), await zonesAfter(1)]).toEqual([undefined, { value: WELL }]);
  auditZones.mockReturnValue(new Promise(() => undefined));
  expect([await zonesAfter(REST_MS.usual), await zonesAfter(TOO_OLD_MS)]).toEqual([{ value: WELL }, undefined]);
  expect(auditZones).toHaveBeenCalledTimes(2);
});

test("an audit that fails says why, and is tried again", async () => {
  const { auditZones, zonesAfter } = fake();
  auditZones.mockRejectedValueOnce(new Error("not now."));
  await zonesAfter(0);
  expect([await zonesAfter(REST_MS.failed), await zonesAfter(1)]).toEqual([{ unknown: "Not now." }, { value: WELL }]);
});

test("a new link or a changed topic is audited promptly, and does not pass until then", async () => {
  const { auditZones, state, zonesAfter } = fake();
  await zonesAfter(0);
  state.partitions = 2;
  expect([await zonesAfter(REST_MS.changed), await zonesAfter(1)]).toMatchObject([OUTDATED, { value: WELL }]);
  const audited = ["orders", "payments.*"];
  expect(await zonesAfter(REST_MS.changed, { audited })).toMatchObject(OUTDATED);
  expect([await zonesAfter(1, { audited }), auditZones.mock.lastCall]).toEqual([{ value: WELL }, [audited]]);
});

test("200 links share one audit in each period", async () => {
  const { auditZones, zonesAfter } = fake();
  const audited = range(0, 200).map((n) => `topic-${n}`);
  await zonesAfter(0, { audited, topics: audited });
  for (const _ of range(0, (2 * REST_MS.usual) / 1000)) await zonesAfter(1000, { audited, topics: audited });
  expect(auditZones).toHaveBeenCalledTimes(3);
});

test("an audit waits for a move, but not for ever", async () => {
  const { auditZones, zonesAfter } = fake();
  await zonesAfter(0);
  await zonesAfter(REST_MS.usual, { urgent: true });
  expect(auditZones).toHaveBeenCalledTimes(1);
  await zonesAfter(REST_MS.moving, { urgent: true });
  expect(auditZones).toHaveBeenCalledTimes(2);
});

import { setTimeout as sleep } from "node:timers/promises";
import type { Link } from "../../crds/schema/link.ts";
import type { Entry } from "../sandbox/apps/ledger.ts";
import { readTopic } from "../sandbox/apps/reading.ts";
import type { Shop } from "../sandbox/apps/shop.ts";
import { waitFor } from "../sandbox/process.ts";
import { otherThan, type RegionName } from "../sandbox/region.ts";
import { inRepository } from "../sandbox/repository.ts";
import { run } from "../sandbox/run.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Narrate } from "./narrator.ts";
import { planControls } from "./plan.ts";
import * as promises from "./promises.ts";

/** Twice a Narad lease, so that a record leased to a consumer that is gone comes round again. */
const DRAIN_MS = 60_000;
const QUIET_MS = 2000;
/** For the last records to be copied. */
const AGREE_MS = 20_000;

export interface Audit {
  /** Orders that the group read only once a person had delivered them. */
  diverted: number;
  /** Those of them whose key no other order has, so that delivering them could have broken no key's order. */
  divertedWithOwnKey: number;
  /** What went wrong. Empty if the run passed. */
  failures: string[];
}

interface Ending {
  sandbox: Sandbox;
  shop: Shop;
  serving: RegionName;
  /** When the plan was first known to be protected. */
  protectedAt: number;
  narrate: Narrate;
}

/** Ends a run: stops the producers, deals with diverted orders as a person would, and reads both brokers. */
export async function finishAndAudit(ending: Ending): Promise<Audit> {
  const { sandbox, shop, narrate } = ending;
  await shop.stopProducers();
  await planControls(sandbox, shop.names.plan).untilProtected();

  const diverted = await unreadAndDiverted(ending);
  if (diverted.length > 0) {
    narrate(`${diverted.length} stranded orders were diverted. Delivering them with kubectl understudy stranded.`);
    await deliverDiverted(ending);
  }
  // Repeats can follow the last new record.
  const isQuiet = (): boolean => shop.ledger.consumed({ from: Date.now() - QUIET_MS }).length === 0;
  await untilOrTimeout(DRAIN_MS, () => unread(shop).length === 0 && isQuiet());

  let failures: string[] = [];
  await untilOrTimeout(AGREE_MS, async () => {
    failures = [...(await judgeOrders(ending)), ...(await judgeCustomers(ending))];
    return failures.length === 0;
  });
  const divertedWithOwnKey = diverted.filter(({ id, key }) => key === id).length;
  return { diverted: diverted.length, divertedWithOwnKey, failures };
}

/** Running out of time is no error here: it shows in the verdict, which says more. */
async function untilOrTimeout(timeoutMs: number, isSo: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  while (!(await isSo()) && Date.now() < deadline) await sleep(500);
}

function groupsOf({ names, ledger, arrivals }: Shop): promises.GroupReads[] {
  const acknowledged = ledger.acknowledged();
  const late = (arrivals?.groups ?? []).map(({ name, since }) => ({
    name,
    due: acknowledged.filter(({ sentAt = 0 }) => sentAt >= since),
    read: ledger.consumedBy(name),
  }));
  return [{ name: names.group, due: acknowledged, read: ledger.consumed() }, ...late];
}

/** The ids that some group has yet to read. */
function unread(shop: Shop): string[] {
  const ids = groupsOf(shop).flatMap(({ due, read }) => {
    const seen = new Set(read.map(({ id }) => id));
    return due.map(({ id }) => id).filter((id) => !seen.has(id));
  });
  return [...new Set(ids)];
}

/** Waits until the groups have read all that will reach them unaided. */
async function unreadAndDiverted(ending: Ending): Promise<{ id: string; key?: string }[]> {
  const { shop } = ending;
  let keys = new Map<string, string | undefined>();
  await untilOrTimeout(DRAIN_MS, async () => {
    const records = await readDiverted(ending, shop.names.topic);
    keys = new Map(records.flatMap((record) => [...promises.orderIds([record])].map((id) => [id, record.key])));
    return unread(shop).every((id) => keys.has(id));
  });
  return unread(shop).flatMap((id) => (keys.has(id) ? { id, key: keys.get(id) } : []));
}

async function deliverDiverted({ sandbox, shop: { names } }: Ending): Promise<void> {
  const isDeliverable = async (): Promise<boolean | undefined> => {
    const link = await sandbox.get<Link>("ReplicationLink", names.link);
    return link?.status?.diverted?.some(({ topic, id }) => topic === names.topic && id !== undefined);
  };
  await waitFor("the link's status to name the diverted orders", isDeliverable);
  const plugin = [process.execPath, inRepository("dist/operator/cli/kubectl-understudy.js")];
  await run([...plugin, "stranded", "deliver", names.link, "--topic", names.topic, "--yes"], {
    env: { KUBECONFIG: sandbox.kubeconfig },
  });
}

/** Only a varied shop writes a key twice, so only its records are ever diverted. */
async function readDiverted({ sandbox, shop, serving }: Ending, topic: string): Promise<promises.Holdings["diverted"]> {
  return shop.arrivals ? readTopic(sandbox.driver.name, sandbox.regions[serving], `understudy.stranded.${topic}`) : [];
}

async function holdingsOf(ending: Ending, topic: string): Promise<promises.Holdings> {
  const { driver, regions } = ending.sandbox;
  const [serving, standby, diverted] = await Promise.all([
    readTopic(driver.name, regions[ending.serving], topic),
    readTopic(driver.name, regions[otherThan(ending.serving)], topic),
    readDiverted(ending, topic),
  ]);
  return { serving, standby, diverted };
}

async function judgeOrders(ending: Ending): Promise<string[]> {
  const { sandbox, shop, protectedAt } = ending;
  const holdings = await holdingsOf(ending, shop.names.topic);
  const groups = groupsOf(shop);
  // Only on Kafka does a link begin at the oldest record whatever has been consumed.
  const consumedEarly = sandbox.driver.name === "kafka" ? [] : shop.ledger.consumed({ to: protectedAt });
  const exempt = new Set(consumedEarly.map(({ id }) => id));
  const isDue = ({ id }: Entry): boolean => !exempt.has(id);
  return [
    ...promises.missingOrders(shop.ledger.acknowledged().filter(isDue), holdings),
    ...groups.flatMap((group) => promises.skippedOrders(group, holdings)),
    ...promises.abortedOrders(
      groups.flatMap(({ read }) => read),
      holdings,
    ),
    ...promises.ordersOnOneSide(holdings, exempt),
  ];
}

async function judgeCustomers(ending: Ending): Promise<string[]> {
  const { names, ledger, arrivals } = ending.shop;
  if (!arrivals) return [];
  const holdings = await holdingsOf(ending, names.compactedTopic);
  const updates = ledger.updates();
  const written = {
    "an update": updates.some(({ value, answeredAt }) => answeredAt && value !== null),
    "a deletion": updates.some(({ value, answeredAt }) => answeredAt && value === null),
    "a committed transaction": ledger.acknowledged().some(({ id }) => id.startsWith("committed-")),
    "an aborted transaction": ledger.aborted().length > 0,
  };
  return [
    ...Object.entries(written).flatMap(([what, isSo]) => (isSo ? [] : `The shop never had ${what} acknowledged.`)),
    ...promises.lostUpdates(updates, holdings),
    ...promises.keysThatDiffer(holdings),
  ];
}

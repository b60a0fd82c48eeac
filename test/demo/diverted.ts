import type { Link } from "../../crds/schema/link.ts";
import { type HeldRecord, readTopic } from "../sandbox/apps/reading.ts";
import type { Shop } from "../sandbox/apps/shop.ts";
import { waitFor } from "../sandbox/process.ts";
import type { RegionName } from "../sandbox/region.ts";
import { inRepository } from "../sandbox/repository.ts";
import { run } from "../sandbox/run.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Narrate } from "./narrator.ts";
import { planControls } from "./plan.ts";
import { orderIds } from "./promises.ts";

export interface Diversions {
  /** Stranded orders that were diverted, and then delivered by hand. */
  diverted: number;
  /** Those of them whose key no other order has, so that delivering them could have broken no key's order. */
  divertedWithOwnKey: number;
}

/** Only a varied shop writes a key twice, so only its records are ever diverted. */
export async function readDiverted(sandbox: Sandbox, shop: Shop, on: RegionName, topic: string): Promise<HeldRecord[]> {
  return shop.arrivals ? readTopic(sandbox.driver.name, sandbox.regions[on], `understudy.stranded.${topic}`) : [];
}

/** Does what the runbook asks of a person, once the plan is protected. The compacted topic's diverted records stay. */
export async function deliverDivertedOrders(
  sandbox: Sandbox,
  shop: Shop,
  serving: RegionName,
  narrate: Narrate,
): Promise<Diversions> {
  const { link, topic, plan } = shop.names;
  const records = await readDiverted(sandbox, shop, serving, topic);
  const ids = orderIds(records);
  const ownKeys = new Set(records.map(({ key = "" }) => key).filter((key) => ids.has(key)));
  if (records.length > 0) {
    narrate(`Stranded orders that were diverted: ${ids.size}. Running kubectl understudy stranded deliver.`);
    const isDeliverable = async (): Promise<boolean | undefined> => {
      const found = await sandbox.get<Link>("ReplicationLink", link);
      return found?.status?.diverted?.some((it) => it.topic === topic && it.id !== undefined);
    };
    await waitFor("the link's status to name the diverted orders", isDeliverable);
    const plugin = [process.execPath, inRepository("dist/cmd/kubectl-understudy.js")];
    const env = { KUBECONFIG: sandbox.kubeconfig };
    await run([...plugin, "stranded", "deliver", link, "--topic", topic, "--yes"], { env });
    await planControls(sandbox, plan).untilProtected();
  }
  return { diverted: ids.size, divertedWithOwnKey: ownKeys.size };
}

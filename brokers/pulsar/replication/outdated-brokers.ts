import { z } from "zod";
import { tryParseJson } from "../../../common/json.ts";
import { askEach, liveBrokers } from "../admin/brokers.ts";
import type { AdminApi } from "../admin/configuration.ts";
import { sentAtMs } from "../client.ts";
import { namespacePath, OWN_TENANT } from "../names.ts";

const CHANGED = "changed.";

const reportSchema = z.object({
  webServiceUrl: z.string().nullish(),
  webServiceUrlTls: z.string().nullish(),
  startTimestamp: z.number(),
});

/**
 * The namespace whose properties record what Understudy has done to cluster entries, which have no field for that.
 */
export async function notesNamespace({ configuration }: AdminApi): Promise<string> {
  return `${OWN_TENANT}/${(await configuration()).clusterName}.peers`;
}

export async function readNotes(admin: AdminApi): Promise<Record<string, string>> {
  const path = namespacePath(await notesNamespace(admin), "/properties");
  return (await admin.client.find(path, z.record(z.string(), z.string()))) ?? {};
}

/** The note that a peer's entry is about to change. Its time is a broker's, as it is compared with brokers' starts. */
export async function changeNote({ client }: AdminApi, peer: string): Promise<Record<string, string>> {
  return { [CHANGED + peer]: String(sentAtMs(await client.send({ method: "GET", path: "brokers/version" }))) };
}

/**
 * By peer, the brokers that are not known to have started since its entry changed. A broker reads an entry once, and
 * nothing shows which token it took.
 */
export class OutdatedBrokers {
  readonly #admin: AdminApi;
  /** By broker, the latest start that is known, so that a broker that has restarted is not asked again. */
  #startsMs = new Map<string, number>();

  constructor(admin: AdminApi) {
    this.#admin = admin;
  }

  async read(): Promise<Record<string, string[]>> {
    const changes = Object.entries(await readNotes(this.#admin)).filter(([name]) => name.startsWith(CHANGED));
    if (changes.length === 0) return {};
    const brokers = await liveBrokers(this.#admin);
    const olderThan = (time: string): string[] => brokers.filter((it) => (this.#startsMs.get(it) ?? 0) < Number(time));
    if (changes.some(([, time]) => olderThan(time).length > 0)) await this.#readStarts(brokers);
    const outdated = changes.map(([name, time]) => [name.slice(CHANGED.length), olderThan(time)] as const);
    return Object.fromEntries(outdated.filter(([, ids]) => ids.length > 0));
  }

  async #readStarts(brokers: string[]): Promise<void> {
    const replies = await askEach(this.#admin, brokers, "broker-stats/load-report");
    const reports = [...new Set([...replies.values()].flat())].map(
      ({ body }) => reportSchema.safeParse(tryParseJson(body.toString())).data,
    );
    // A broker's id is the host and port of its web service.
    const startOf = (id: string): number | undefined =>
      reports.find((it) => (it?.webServiceUrl ?? it?.webServiceUrlTls)?.endsWith(`//${id}`))?.startTimestamp;
    this.#startsMs = new Map(brokers.map((id) => [id, startOf(id) ?? this.#startsMs.get(id) ?? 0]));
  }
}

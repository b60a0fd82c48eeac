import { range } from "../../common/collections.ts";
import { waitFor } from "../sandbox/process.ts";
import type { PulsarClient } from "../sandbox/pulsar/client.ts";

export const numbers = (from: number, to: number, prefix = "") => range(from, to).map((it) => `${prefix}${it}`);

export const keyed = (keys: string[], text: string) => keys.map((key) => ({ key, text }));

export const WEEK = { retentionTimeInMinutes: 10_080, retentionSizeInMB: -1 };

export async function compact({ call }: PulsarClient, topic: string): Promise<void> {
  const path = `persistent/${topic}/compaction`;
  await call("PUT", path);
  await waitFor(
    `${topic} to be compacted`,
    async () => (await call<{ status: string }>("GET", path)).status === "SUCCESS",
  );
}

/** Closes the topic's ledger, and waits until Pulsar has dropped it. Every subscription must have consumed it. */
export async function dropConsumed({ call }: PulsarClient, topic: string): Promise<void> {
  const firstLedger = async () =>
    (await call<{ ledgers: { ledgerId: number }[] }>("GET", `persistent/${topic}/internalStats`)).ledgers[0]?.ledgerId;
  const before = await firstLedger();
  await call("PUT", `persistent/${topic}/unload`);
  await waitFor(`${topic} to be trimmed`, async () => {
    await call("POST", `persistent/${topic}/trim`);
    return (await firstLedger()) !== before;
  });
}

export function rewind({ call }: PulsarClient, topic: string, group: string): Promise<unknown> {
  return call("POST", `persistent/${topic}/subscription/${group}/resetcursor`, { ledgerId: -1, entryId: -1 });
}

/** Writes one record under an Avro schema whose only field has this type. */
export async function produceAvro({ send }: PulsarClient, topic: string, type: string, value: unknown): Promise<void> {
  const definition = JSON.stringify({ type: "record", name: "Order", fields: [{ name: "id", type }] });
  const schema = { name: "", type: "AVRO", schema: Buffer.from(definition).toString("base64"), properties: {} };
  const body = { valueSchema: JSON.stringify(schema), messages: [{ payload: JSON.stringify({ id: value }) }] };
  const { status, text } = await send("POST", `/topics/persistent/${topic}`, body);
  if (status !== 200 || !text.includes('"errorCode":0')) throw new Error(`${topic} answered ${status}: ${text}`);
}

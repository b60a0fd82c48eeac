import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "./broker.mjs";

const RETRY_MS = 200;

/** Processes orders at least once: an order is in the ledger before it is acked. */
export async function consume({ settings, note, stopping }) {
  const open = connect(settings);
  const stopped = once(stopping, "abort");

  function handle({ messageId, payload }, session) {
    if (!payload || !session.isOpen()) return;
    note(JSON.parse(Buffer.from(payload, "base64").toString()).id, session.url);
    session.send({ messageId });
  }

  while (!stopping.aborted) {
    const session = await open("consumer", `/${settings.group}?subscriptionType=Shared`, handle);
    await Promise.race([session?.closed, stopped]);
    session?.close();
    await (stopping.aborted ? session?.closed : sleep(RETRY_MS));
  }
}

import { z } from "zod";
import { type Call, decode, type Handler, json, Refusal } from "./http.ts";

type Outcome = "ack" | "extend" | "nack";

const OUTCOMES: Record<string, Outcome> = { "": "ack", false: "ack", true: "extend", 1: "extend", 0: "nack" };
const batch = z.strictObject({ receipt_handles: z.array(z.string()).min(1).max(100) });

export const ack: Handler = async (call) => {
  call.caller.require("consume", call.name);
  const outcome = OUTCOMES[call.query.extend ?? ""];
  if (!outcome) throw new Refusal(400, "invalid extend");
  if (call.query.receipt_handle) {
    settle(call, call.query.receipt_handle, outcome);
    return { status: 204 };
  }
  const body = await call.body();
  if (!call.broker.features.v3 || body.length === 0) throw new Refusal(400, "receipt_handle required");
  const results = decode(body, batch).receipt_handles.map((handle) => {
    try {
      settle(call, handle, outcome);
      return { status: 204 };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return { status: error.status, error: error.message };
    }
  });
  return json(200, { results });
};

function settle({ broker, caller, name }: Call, handle: string, outcome: Outcome): void {
  const parts = /^(\d+):(\d+):[1-9]\d*$/.exec(handle);
  if (!parts) throw new Refusal(400, "receipt handle is malformed");
  const topic = broker.topic(name);
  const partition = topic.partitions[Number(parts[1])];
  const lease = partition?.leaseOf(Number(parts[2]), handle);
  if (!partition || !lease) throw new Refusal(410, "receipt handle no longer matches an active reservation");
  if (outcome === "extend") partition.extend(lease);
  else if (outcome === "nack") partition.nack(lease);
  else if (!partition.ack(lease, !broker.features.v3)) {
    throw new Refusal(503, "acked-ahead set is full; head of queue may be stuck");
  }
  if (outcome === "ack") broker.audit({ is: "acked", user: caller.username, topic: name, record: lease.record });
  topic.activity.emit("change");
}

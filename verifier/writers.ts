import type { LinkWriters } from "../brokers/api/log-reader.ts";
import { range } from "../common/collections.ts";
import type { VerifierOrders } from "../pod-contract/verification.ts";
import { generationWriter, originWriter, redeliveryWriter } from "../pod-contract/writer-names.ts";
import { other, type Role } from "./logs/sides.ts";

/** Every writer that the link has ever had on one side. Another link's copies count as an application's records. */
export function writersOn(orders: VerifierOrders, role: Role): LinkWriters {
  const { twoWay, topics, writerSeed, lastGeneration } = orders;
  const copies = twoWay
    ? topics.map((topic) => originWriter(orders[other(role)].name, topic[other(role)].id))
    : range(1, lastGeneration + 1).map((generation) => generationWriter(writerSeed, generation));
  return { copies, redeliveries: [redeliveryWriter(writerSeed)] };
}

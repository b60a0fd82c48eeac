import { describe, expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { startTestNarad } from "../support/brokers.ts";
import { startMoves } from "./moves.ts";

describe.concurrent("a partition that loses records and uses their offsets again", { timeout: 200_000 }, () => {
  test.for([
    { side: "a", state: "sourceReplaced" },
    { side: "b", state: "targetReplaced" },
  ] as const)("on $side stalls the link until a person accepts it", async ({ side, state }, context) => {
    const moves = await startMoves(context, [await startTestNarad("a", "2.0"), await startTestNarad("b", "2.0")]);
    const { a, b, until } = moves;
    const write = async (from: number, to: number) => {
      for (const n of range(from, to)) await a.client.produce("orders", { n }, { partition: 0 });
    };
    const copies = () => b.standIn.records("orders").map(({ payload }) => JSON.parse(payload.toString()).n);
    const heartbeats = async (count: number) => {
      const journal = await moves.journalOf("orders");
      const written = () => b.standIn.records(journal).length;
      const before = written();
      return until("the replicator's heartbeats", () => written() >= before + count);
    };
    await moves.protect([{ action: "produce", patterns: ["orders"] }], { lanes: 1 });
    await moves.untilProtected();
    await write(4, 8);
    await until("the copies", () => copies().includes(7) && moves.link("orders")?.lagRecords === 0);
    await heartbeats(2);

    moves[side].standIn.rewind("orders", 0, moves[side].standIn.records("orders").length - 2);
    await until("the stall", () => moves.link("orders")?.state === state);
    await write(8, 12);
    await heartbeats(3);
    expect(moves.link("orders")?.state).toBe(state);
    expect(moves.readiness()?.status).toBe("False");

    const acceptReplaced = [/"(orders@[^"]+)"/.exec(moves.link("orders")?.cause ?? "")?.[1]];
    moves.apply("ReplicationLink", "orders", { remote: "a-b", source: "a", topics: ["orders"], acceptReplaced });
    await until("every record", () => range(4, 12).every((n) => copies().includes(n)));
  });
});

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { aclOf } from "../../brokers/kafka/admin/access/acls.ts";
import { fillPositions } from "../../brokers/kafka/admin/groups/fill-positions.ts";
import { listAllGroups } from "../../brokers/kafka/admin/groups/inventory.ts";
import { readersOf } from "../../brokers/kafka/admin/groups/readers.ts";
import { MemoryClient } from "./client.ts";
import { onMemoryKafka } from "./harness.ts";

const at = (offset: number) => ({ topic: "t", index: 0, offset });

test("a live group refuses a stranger's commit and a stale member's, and the driver commits beside its members", () =>
  onMemoryKafka(
    async ({ app, client }) => {
      app.produce("t", 0, [{ value: "x" }]);
      const first = app.join("g", "one", ["t"]);
      app.commit("g", at(1), first);
      app.join("g", "two", ["t"]);
      expect(() => app.commit("g", at(0))).toThrow("UNKNOWN_MEMBER_ID");
      expect(() => app.commit("g", at(0), first)).toThrow("ILLEGAL_GENERATION");
      expect(await readersOf(client, ["t"])).toEqual(["g"]);
      await fillPositions(client, [{ group: "g", topics: ["t"] }]);
      expect(await listAllGroups(client)).toMatchObject([{ hasMembers: true, positions: { "t/0": 1, "t/1": 0 } }]);
    },
    { brokers: 3 },
  ));

test("a transaction's offset is unstable until it ends, and does not outrank a later commit", () =>
  onMemoryKafka(async ({ app }) => {
    app.commit("g", at(1));
    const transaction = app.begin("tx");
    transaction.commitOffset("g", at(2));
    expect(() => app.committed("g", "t", 0)).toThrow("UNSTABLE_OFFSET_COMMIT");
    app.commit("g", at(3));
    transaction.end("commit");
    expect(app.committed("g", "t", 0)).toBe(3);
  }));

test("offsets expire after a week without members, and go with their topic", () =>
  onMemoryKafka(async ({ app, kafka }) => {
    app.commit("idle", at(1));
    app.commit("live", at(1), app.join("live", "one", ["t"]));
    await sleep(7 * 86_400_000);
    kafka.state.runBackgroundTasks();
    expect(["idle", "live"].map((group) => app.committed(group, "t", 0))).toEqual([undefined, 1]);
    kafka.state.deleteTopic("t");
    expect(app.committed("live", "t", 0)).toBeUndefined();
  }));

test("a denial outranks a grant, and the right to read implies only the right to describe", () =>
  onMemoryKafka(async ({ kafka }) => {
    const { acls } = kafka.state;
    const shop = new MemoryClient(kafka, "shop");
    acls.create(aclOf({ user: "*", right: "read", resource: "t*" }));
    expect([shop.read("t", 0), acls.allows("shop", "DESCRIBE", "TOPIC", "t")]).toEqual([[], true]);
    expect(() => shop.produce("t", 0, [{ value: "x" }])).toThrow("TOPIC_AUTHORIZATION_FAILED");
    expect(() => shop.commit("g", at(0))).toThrow("GROUP_AUTHORIZATION_FAILED");
    acls.create(aclOf({ user: "shop", right: "deny", resource: "t", detail: "DENY READ *" }));
    expect(() => shop.read("t", 0)).toThrow("TOPIC_AUTHORIZATION_FAILED");
    expect(acls.allows("shop", "DESCRIBE", "TOPIC", "t")).toBe(true);
  }));

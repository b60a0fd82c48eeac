import { expect, onTestFinished, test, vi } from "vitest";
import type { NaradClient } from "../../../brokers/narad/client.ts";
import { TopicReader } from "../../../brokers/narad/topic-reader.ts";
import { systemClock } from "../../../common/clock.ts";
import { TopicPoll } from "../../../operator/observe/broker/topic-poll.ts";

test("a poll does not wait again for a hung topic after another link's topics were read alone", async () => {
  let nowMs = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => nowMs);
  onTestFinished(() => clock.mockRestore());
  let hasHung = false;
  const get = async () => ({ topics: [{ name: "hung" }, { name: "orders" }] });
  const answer = async ({ path }: { path: string }) => {
    if (!path.includes("hung")) throw new Error("It is refused.");
    if (hasHung) return new Promise(() => undefined);
    hasHung = true;
    await new Promise(setImmediate);
    nowMs += 5000;
    throw new Error("It timed out.");
  };
  const reader = new TopicReader({ get, expect: answer } as unknown as NaradClient);
  const topics = new TopicPoll({ topics: (patterns) => reader.read(patterns) }, systemClock);
  const asking = (name: string) => [{ clusters: ["a"], topics: [name] }];

  await topics.poll(asking("hung"));
  await topics.refresh(asking("orders"));
  await topics.poll(asking("hung"));
  expect(topics.latest.topics.get("hung")).toEqual({ unknown: "It timed out." });
});

import { expect, test } from "vitest";
import { isChangelogTopic, isRepartitionTopic, isStreamsInternalTopic } from "../../common/streams-topics.ts";

test.each([
  "counts-KSTREAM-AGGREGATE-STATE-STORE-0000000003-repartition",
  "shop.v2-by_customer-repartition",
  "shop-KTABLE-FK-JOIN-SUBSCRIPTION-REGISTRATION-0000000006-topic",
  "shop-enrich-subscription-response-topic",
])("%s is a repartition topic", (name) => {
  expect([isRepartitionTopic(name), isChangelogTopic(name), isStreamsInternalTopic(name)]).toEqual([true, false, true]);
});

test("a state store's topic is a changelog", () => {
  const name = "counts-totals-changelog";
  expect([isRepartitionTopic(name), isChangelogTopic(name), isStreamsInternalTopic(name)]).toEqual([false, true, true]);
});

test.each(["orders", "product-changelog", "disk-repartition", "a-b-repartition-requests"])(
  "%s is not named as Streams names its topics",
  (name) => expect(isStreamsInternalTopic(name)).toBe(false),
);

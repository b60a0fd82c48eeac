import { Writer } from "@platformatic/kafka";
import { expect, test } from "vitest";
import { oftenRepeated } from "../../brokers/kafka/protocol/repeated-replies.ts";

const { parse } = oftenRepeated({
  key: 3,
  version: 0,
  flexible: false,
  encode: () => Writer.create(),
  parse: (body) => ({ last: body.subarray(-1) }),
});

const replyEndingIn = (last: number): Buffer => Buffer.alloc(20_000).fill(last, 19_999);

test("a large reply is parsed again only if a byte of it differs, or others have taken its place", () => {
  const first = parse(replyEndingIn(1));
  expect([...parse(replyEndingIn(2)).last]).toEqual([2]);
  expect(parse(replyEndingIn(1))).toBe(first);
  for (const last of [3, 4, 5, 6]) parse(replyEndingIn(last));
  expect(parse(replyEndingIn(1))).not.toBe(first);
});

test("a reply that is kept does not change when the memory that it arrived in is used again", () => {
  const arrived = replyEndingIn(7);
  const kept = parse(arrived);
  arrived.fill(8, 19_999);
  expect([[...kept.last], [...parse(arrived).last]]).toEqual([[7], [8]]);
});

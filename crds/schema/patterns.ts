import { z } from "zod";
import { MIRRORMAKER_SYNTAX } from "../../common/patterns.ts";
import { AS_SET, rules } from "./common.ts";

const TOPIC_PATTERN = /^((persistent:\/\/)?[A-Za-z0-9._=:*-]+\/[A-Za-z0-9._=:*-]+\/)?[A-Za-z0-9._*-]*$/;

const entry = z.string().min(1).max(255);

/** A stored list passes while it is unchanged, or its link could no longer be edited, given a status or deleted. */
const NO_MIRRORMAKER_SYNTAX = {
  rule: `(oldSelf.hasValue() && self == oldSelf.value()) || self.all(entry, !entry.matches(r'${MIRRORMAKER_SYNTAX.source}'))`,
  optionalOldSelf: true,
  message:
    'takes no regular expression or comma list. Write each name as an entry of its own, with * for any text: "*" for ".*", "orders.*" for "orders\\..*", "orders-*" for "orders-.*", and [one, two] for "one, two" or "one|two"',
};

export const groupPatterns = z
  .array(entry)
  .max(64)
  .meta({ ...AS_SET, ...rules(NO_MIRRORMAKER_SYNTAX) });

const NOT_A_TOPIC =
  "must be a topic's name, of letters, digits, dots, hyphens and underscores, with * for any text. On Pulsar it may follow tenant/namespace/";

/** The plugin checks the refinements. On the API server, MirrorMaker's syntax is left to the list's rule. */
const topicEntry = entry
  .refine((it) => !MIRRORMAKER_SYNTAX.test(it), { message: NO_MIRRORMAKER_SYNTAX.message, abort: true })
  .refine((it) => TOPIC_PATTERN.test(it), NOT_A_TOPIC)
  .meta(
    rules({
      rule: `self.matches(r'${TOPIC_PATTERN.source}') || self.matches(r'${MIRRORMAKER_SYNTAX.source}')`,
      message: NOT_A_TOPIC,
    }),
  );

export function topicPatterns(least: number): z.ZodArray<z.ZodString> {
  return z
    .array(topicEntry)
    .min(least)
    .max(256)
    .meta({ ...AS_SET, ...rules(NO_MIRRORMAKER_SYNTAX) });
}

import { z } from "zod";
import { MIRRORMAKER_SYNTAX } from "../../common/patterns.ts";
import { AS_SET, rules } from "./common.ts";

const TOPIC_PATTERN = /^((persistent:\/\/)?[A-Za-z0-9._=:*-]+\/[A-Za-z0-9._=:*-]+\/)?[A-Za-z0-9._*-]*$/;

const NOT_MIRRORMAKER =
  'takes no regular expression or comma list. Write each name as an entry of its own, with * for any text: "*" for ".*", "orders.*" for "orders\\..*", "orders-*" for "orders-.*", and [one, two] for "one, two" or "one|two"';

function refusalOf(entry: string): string {
  return `the entry "${entry}" is refused: this list ${NOT_MIRRORMAKER}`;
}

const entry = z.string().min(1).max(255);

/**
 * A stored list passes while it is unchanged. Otherwise a link from before this rule could not be edited or deleted.
 */
const NO_MIRRORMAKER_SYNTAX = {
  rule: `(oldSelf.hasValue() && self == oldSelf.value()) || self.all(entry, !entry.matches(r'${MIRRORMAKER_SYNTAX.source}'))`,
  optionalOldSelf: true,
  message: NOT_MIRRORMAKER,
  // One format() call: the API server cannot bound the cost of joining a filtered entry with +, and refuses the CRD.
  messageExpression: `r'${refusalOf("%s")}'.format([self.filter(entry, entry.matches(r'${MIRRORMAKER_SYNTAX.source}'))[0]])`,
};

export const groupPatterns = z
  .array(entry)
  .max(64)
  .meta({ ...AS_SET, ...rules(NO_MIRRORMAKER_SYNTAX) });

const NOT_A_TOPIC =
  "must be a topic's name, of letters, digits, dots, hyphens and underscores, with * for any text. On Pulsar it may follow tenant/namespace/";

/** The plugin checks the refinements. On the API server, MirrorMaker's syntax is left to the list's rule. */
const topicEntry = entry
  .refine((it) => !MIRRORMAKER_SYNTAX.test(it), {
    error: ({ input }) => refusalOf(String(input)),
    abort: true,
  })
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

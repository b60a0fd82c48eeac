import { z } from "zod";
import { isLinkJournalTopic } from "../brokers/api/journal.ts";
import { withStoredKeys } from "../common/stored-keys.ts";
import { LINK_MODES } from "../crds/schema/link-status.ts";
import { flowStateSchema } from "./link-flow.ts";
import { linkHistorySchema } from "./link-history.ts";
import { linkOrdersSchema } from "./link-orders.ts";
import { withStoredPhase } from "./link-phase.ts";

export * from "./link-flow.ts";
export * from "./link-history.ts";
export * from "./link-orders.ts";

/** The part of a link record that says which link began it. It is written once, with the first record. */
const linkOriginSchema = z.object({
  /** Absent for a standby. */
  mode: z.enum(LINK_MODES).exclude(["standby"]).optional(),
  /** Present for a restore. `uid` is the link's, since a later link of the same name is another restore. */
  restore: z.object({ uid: z.string(), untilMs: z.number().optional(), prefix: z.string().optional() }).optional(),
  /** The pods derive their writer ids from this seed, which no other link has or had. */
  writerSeed: z.string(),
  /**
   * How those ids are laid out. A link that began without this field keeps the first layout, because pods of two
   * releases run side by side during an upgrade, and must give the same record the same id.
   */
  idLayout: z.literal(2).optional(),
});

/** The part of a link record that says where the link's progress is kept, and for how long. */
const progressPlaceSchema = z.object({
  /** Absent for a link that has no pods. In layout 1, which had no such field, all links shared one journal. */
  ownJournal: z
    .object({
      layout: z.literal(2),
      topic: z.string().refine(isLinkJournalTopic),
      /** The sides on which the shared journal no longer counts for this link. */
      onlyOn: z.array(z.string()),
    })
    .optional(),
  /** Set from the link's deletion until it is applied again. */
  deletedAtMs: z.number().optional(),
});

/**
 * A link's entry in the control journal. Only the operator writes it, and the replicator pods read it to learn what to
 * copy. It has five parts with no field in common: the link's origin, the place of its progress, its orders, the state of
 * its flow, and its history.
 */
export const linkRecordSchema = withStoredPhase(
  withStoredKeys(
    z.object({
      ...linkOriginSchema.shape,
      ...progressPlaceSchema.shape,
      ...linkOrdersSchema.shape,
      ...flowStateSchema.shape,
      ...linkHistorySchema.shape,
    }),
    { suspendedGrants: "withheldRights", writerSeed: "mark", unlinkedTopics: "apart", blockedTopics: "heldBack" },
  ),
);
export type LinkRecord = z.infer<typeof linkRecordSchema>;

/** `link` is `namespace/name`. */
export function linkRecordKey(link: string): string {
  return `link/${link}`;
}

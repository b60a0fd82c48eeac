import type { Link } from "../../../../crds/schema/link.ts";
import type { Pair } from "../../model/side.ts";
import type { Copier } from "../model/copier.ts";
import type { CopierRules } from "../model/copier-rules.ts";
import { copierRulesOf } from "../model/copier-rules.ts";
import { modeOf } from "../modes/modes.ts";
import { followingPurges } from "../purges/copier.ts";
import { waivingLosses } from "../risks/losses.ts";
import { namingTransactions } from "../status/transactions.ts";
import { trackingStranded } from "../stranded/copier.ts";
import { native } from "./native/copier.ts";
import { nativeMetadataOnly } from "./native/metadata-only.ts";
import { nothing } from "./none/copier.ts";
import { replicators } from "./replicator/copier.ts";

const pods = waivingLosses(namingTransactions(followingPurges(trackingStranded(replicators))));

/** By who would copy the records: the copier of a link that copies them, and of one that copies only metadata. */
const COPIERS: Record<CopierRules["name"], { records: Copier; metadata: Copier }> = {
  pods: { records: pods, metadata: nothing },
  brokers: { records: native, metadata: nativeMetadataOnly },
};

export function copierOf({ link, pair }: { link: Link; pair: Pair }): Copier {
  const { records, metadata } = COPIERS[copierRulesOf(pair).name];
  return modeOf(link).copies ? records : metadata;
}

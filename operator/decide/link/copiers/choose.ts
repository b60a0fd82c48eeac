import type { Link } from "../../../../crds/schema/link.ts";
import { copiesNatively, type Pair } from "../../model/side.ts";
import { modeOf } from "../modes/modes.ts";
import { followingPurges } from "../purges/copier.ts";
import { waivingLosses } from "../risks/losses.ts";
import { namingTransactions } from "../status/transactions.ts";
import { trackingStranded } from "../stranded/copier.ts";
import type { Copier } from "./copier.ts";
import { native } from "./native/copier.ts";
import { nativeMetadataOnly } from "./native/metadata-only.ts";
import { nothing } from "./nothing.ts";
import { replicators } from "./replicator/copier.ts";

const pods = waivingLosses(namingTransactions(followingPurges(trackingStranded(replicators))));

export function copierOf({ link, pair }: { link: Link; pair: Pair }): Copier {
  if (!modeOf(link).copies) return pair.some(copiesNatively) ? nativeMetadataOnly : nothing;
  return pair.some(copiesNatively) ? native : pods;
}

import type { Link } from "../../../crds/schema/link.ts";
import { copiesNatively, type Pair } from "../../side.ts";
import { waivingLosses } from "../losses.ts";
import { modeOf } from "../modes.ts";
import { followingPurges } from "../purges/copier.ts";
import { namingTransactions } from "../transactions.ts";
import type { Copier } from "./copier.ts";
import { native } from "./native.ts";
import { nativeMetadataOnly } from "./native-metadata-only.ts";
import { nothing } from "./nothing.ts";
import { replicators } from "./replicators.ts";

const pods = waivingLosses(namingTransactions(followingPurges(replicators)));

export function copierOf({ link, pair }: { link: Link; pair: Pair }): Copier {
  if (!modeOf(link).copies) return pair.some(copiesNatively) ? nativeMetadataOnly : nothing;
  return pair.some(copiesNatively) ? native : pods;
}

import type { Link } from "../../../crds/schema/link.ts";
import { copiesNatively, type Pair } from "../../side.ts";
import { modeOf } from "../modes.ts";
import type { Copier } from "./copier.ts";
import { native } from "./native.ts";
import { nothing } from "./nothing.ts";
import { replicators } from "./replicators.ts";

export function copierOf({ link, pair }: { link: Link; pair: Pair }): Copier {
  if (!modeOf(link).copies) return nothing;
  return pair.some(copiesNatively) ? native : replicators;
}

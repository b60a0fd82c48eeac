import type { Link } from "../../../../crds/schema/link.ts";
import type { Pair } from "../../model/side.ts";
import { directionsOf } from "./directions.ts";

/** @deprecated Use `directionsOf`. */
export function legsOf(link: Link, pair: Pair): Link[] {
  return directionsOf(link, pair).map((direction) => direction.link);
}

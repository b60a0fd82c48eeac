import type { Link } from "../../../../crds/schema/link.ts";
import { otherSide, type Pair } from "../../model/side.ts";
import { modeOf } from "./modes.ts";

/** No resource can have such a name, so the second direction's journal entries and pods are its own. */
const BACK = ":back";

/** One direction in which a link copies. Each direction has its own link record, flow and pods. */
export interface Direction {
  /** The link as this direction sees it: with the name that its entries are stored under, its source and its status. */
  link: Link;
  /** Whether this direction's source is the side whose topic settings count. */
  leads: boolean;
}

/** The directions in which a link copies at the same time: two if it is active-active, and otherwise one. */
export function directionsOf(link: Link, pair: Pair): [Direction] | [Direction, Direction] {
  if (!modeOf(link).twoWay) return [{ link, leads: true }];
  const { metadata, spec } = link;
  const [forthStatus, backStatus] = link.status?.directions ?? [];
  const back = {
    metadata: { ...metadata, name: metadata.name + BACK },
    spec: { ...spec, source: otherSide(pair, spec.source).name, targetRetention: undefined },
    status: backStatus,
  };
  return [
    { link: { ...link, status: forthStatus }, leads: true },
    { link: back, leads: false },
  ];
}

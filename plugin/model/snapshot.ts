import type { Cluster } from "../../crds/schema/cluster.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import type { Liveness } from "./liveness.ts";

/** Understudy's resources as the plugin read them at one time, in one namespace or in all. */
export interface Snapshot {
  /** By the API server's clock. */
  nowMs: number;
  plans: Plan[];
  links: Link[];
  clusters: Cluster[];
  remotes: Remote[];
  operator: Liveness;
  /** One sentence for each kind that could not be read. That kind's list is then empty. */
  unread: string[];
}

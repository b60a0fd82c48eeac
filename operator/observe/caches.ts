import type { Cluster } from "../../crds/schema/cluster.ts";
import type { Link } from "../../crds/schema/link.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import type { Secret } from "../../kube/secrets.ts";
import type { MetricFigures } from "../decide/model/figures.ts";

/** The objects of one kind, from memory. */
export interface Cache<T> {
  get(namespace: string, name: string): T | undefined;
  list(namespace?: string): T[];
}

/** A resource with the figures of its latest decision. It has none until this process has decided it. */
export type WithFigures<R> = R & { figures?: MetricFigures | undefined };

/** What the operator knows of its own Kubernetes cluster. A status here is as last decided, even if not yet written. */
export interface Caches {
  clusters: Cache<Cluster>;
  remotes: Cache<Remote>;
  links: Cache<WithFigures<Link>>;
  plans: Cache<Plan>;
  secrets: Cache<Secret>;
}

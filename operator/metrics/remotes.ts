import { decodeDirection } from "../../crds/schema/link-status.ts";
import type { Remote } from "../../crds/schema/remote.ts";
import type { Metric } from "./metric.ts";

export const REMOTE_METRICS: Metric<Remote>[] = [
  {
    name: "remote_credential_working",
    help: "1 if a direction's user can log in to both clusters. It is idle if no link copies that way.",
    labels: ["from", "to", "use"],
    read({ metadata: { namespace, name }, spec, status }, { caches }) {
      const answers = (cluster: string): boolean | undefined =>
        caches.clusters
          .get(namespace, cluster)
          ?.status?.conditions?.some((it) => it.type === "Ready" && it.status === "True");
      const flows = caches.links
        .list(namespace)
        .filter((link) => link.spec.remote === name)
        .flatMap(({ status = {} }) => status.directions ?? [status])
        .map(({ direction }) => decodeDirection(direction));
      return (status?.directions ?? []).map(({ from, to, working }) => {
        const use = flows.some((flow) => flow?.from === from && flow.to === to) ? "copying" : "idle";
        // A login that could not be tried has not failed.
        return [{ from, to, use }, working || (spec.clusters.every(answers) ? false : undefined)];
      });
    },
  },
];

import type { Logger } from "pino";
import { type Clock, sleepOn, systemClock } from "../../common/clock.ts";
import { messageOf } from "../../common/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { hasStatus } from "../../kube/errors.ts";
import { pathOf } from "../../kube/paths.ts";

/**
 * An install is identified by the uid of its namespace. The uid outlives pods and Helm releases, and neither the same
 * Helm values nor a restored backup can reproduce it in another Kubernetes cluster. Retries until it has the uid, and
 * returns undefined on `stop`.
 */
export async function readInstallId(
  client: KubeClient,
  namespace: string,
  log: Logger,
  stop: AbortSignal,
  clock: Clock = systemClock,
): Promise<string | undefined> {
  const path = pathOf("Namespace", undefined, namespace);
  while (!stop.aborted) {
    try {
      return (await client.call<{ metadata: { uid: string } }>({ method: "GET", path })).metadata.uid;
    } catch (error) {
      const cure = hasStatus(error, 403) ? " The operator needs get on its own namespace, which the chart grants." : "";
      log.warn(`namespace ${namespace} not read: ${messageOf(error)}${cure}`);
      await sleepOn(clock, 1000, stop);
    }
  }
  return undefined;
}

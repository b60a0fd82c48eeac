import type { AccessFile } from "../pod-contract/access-file.ts";
import type { LinkRecord } from "../pod-contract/link-record.ts";
import type { Snapshot } from "../pod-contract/progress.ts";

/** What a pod is to do now, as read from its Secret and from the target's two journals. */
export interface Orders {
  access: AccessFile;
  record: LinkRecord;
  /** The last snapshot of every pod of the link. */
  snapshots: Snapshot[];
}

/** The part of the orders that a pipeline cannot change while it runs. When this changes, the pod starts a new pipeline. */
export function shapeOf({ access, record }: Orders): unknown {
  const { groups, replicas, lanes, maxInFlight, compression } = record.settings;
  const [source, target] = [access.source, access.target].map((connection) => ({ ...connection, login: undefined }));
  return {
    flow: record.flow.id,
    groups,
    replicas,
    lanes,
    maxInFlight,
    compression,
    source,
    target,
  };
}

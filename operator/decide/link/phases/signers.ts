import { range, unique } from "../../../../common/collections.ts";
import { keyOf } from "../../../../kube/paths.ts";
import { isSealed } from "../../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../../pod-contract/link-record.ts";
import { type Cursor, cursorsAhead, mergeProgress, type Snapshot } from "../../../../pod-contract/progress.ts";
import { signingKeyOf } from "../../credentials/logins.ts";
import { sideNamed } from "../../model/side.ts";
import { flowProgress, type PairedLink } from "../model/input.ts";

/** Far more than there can be generations of credentials whose pods still matter. */
const MAX_SIGNERS = 16;

export function currentSigners({ credentials, link }: PairedLink): string[] {
  const key = signingKeyOf(credentials, keyOf(link));
  return key ? [key.signer] : [];
}

/**
 * The keys whose progress entries count. An older key stays while a pod may still use it, or a checkpoint rests on it.
 */
export function signersOf(input: PairedLink, record: LinkRecord): string[] {
  const { signers, flow, settings } = record;
  const [current] = currentSigners(input);
  if (current === undefined || (signers.length === 1 && signers[0] === current)) return signers;
  // A new key is of use only to pods, and none can be started while the target is away or the link is sealed.
  if (!sideNamed(input.pair, flow.to).facts || isSealed(record)) return signers;
  const { snapshots } = flowProgress(input, record);
  const switched = range(0, settings.replicas).every((ordinal) =>
    snapshots.some((it) => it.ordinal === ordinal && it.signer === current),
  );
  const signed = mergeProgress(
    flow,
    snapshots.filter(({ signer }) => signer === current),
  );
  const isAhead = (cursors: Record<string, Cursor>, of: Record<string, Cursor>): boolean =>
    Object.keys(cursorsAhead(cursors, of)).length > 0;
  const matters = (snapshot: Snapshot): boolean => {
    const { partitions, recoveries } = mergeProgress(flow, [snapshot]);
    const open = Object.entries(recoveries).filter(([id]) => record.stranded.some((it) => it.id === id));
    return isAhead(partitions, signed.partitions) || isAhead(Object.fromEntries(open), signed.recoveries);
  };
  const used = signers.filter((signer) => snapshots.some((it) => it.signer === signer && matters(it)));
  return unique([current, ...used, ...(switched ? [] : signers)]).slice(0, MAX_SIGNERS);
}

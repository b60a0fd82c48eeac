import { memoize } from "../../../common/memoize.ts";
import { ownerSchema, type RemoteStatus } from "../../../crds/schema/remote.ts";
import type { Decision } from "../model/decision.ts";
import type { OwnerRecord } from "../model/owner-record.ts";
import { isWatching, ownershipOf, underOwnership } from "../model/ownership.ts";
import { deletedLinks, noteDeletedLinks, removeAbsentVerifiers } from "./deleted-links.ts";
import { decideRemoval } from "./removal.ts";
import { withRemoteConflicts } from "./rivals.ts";
import { ownerWrites } from "./takeover.ts";
import { decideUsers } from "./users.ts";
import { type RemoteInput, viewOf } from "./view.ts";

/** The part of the owner record that the status shows. */
const shownOwner = memoize((owner: OwnerRecord) => ownerSchema.safeParse(owner).data);

/**
 * A Remote pairs two Clusters. Its decision settles which install is in charge of the pair, and keeps the users and
 * rights with which the replicators of the Remote's links log in.
 */
export function decideRemote(input: RemoteInput): Decision<RemoteStatus> {
  const { remote, pair, install, deletingForMs } = input;
  const ownership = ownershipOf(pair, remote.metadata.namespace, install);
  const view = viewOf(input);
  const decided =
    deletingForMs === undefined ? decideUsers(view, ownership.owner?.term) : decideRemoval(view, deletingForMs);
  const decision = withRemoteConflicts(view, ownership, underOwnership(ownership, decided));
  const { actions, ownershipTerm } = ownerWrites(input, ownership);
  const watching = isWatching(ownership);
  return {
    ...decision,
    status: {
      ...(!watching && decision.status),
      install: install.id,
      owner: ownership.owner && shownOwner(ownership.owner),
    },
    readRequest: {
      ...decision.readRequest,
      ownershipTerm: ownershipTerm ?? decision.readRequest.ownershipTerm,
      deletedLinks: deletedLinks(input, ownership),
    },
    actions: [
      ...actions,
      ...decision.actions,
      ...noteDeletedLinks(input, ownership),
      ...removeAbsentVerifiers(input, ownership),
    ],
  };
}

import type { Link } from "../../../crds/schema/link.ts";
import type { Remote } from "../../../crds/schema/remote.ts";
import { keyOf } from "../../../kube/paths.ts";
import type { Secret } from "../../../kube/secrets.ts";
import { mayCopy } from "../../../pod-contract/link-phase.ts";
import type { LinkRecord } from "../../../pod-contract/link-record.ts";
import { type Generation, generationIn } from "../credentials/generation.ts";
import { type Credentials, issuedLogins } from "../credentials/logins.ts";
import { linkJournal } from "../link/model/input.ts";
import { directionsOf } from "../link/modes/directions.ts";
import type { Now } from "../model/decision.ts";
import type { Install } from "../model/ownership.ts";
import type { Pair } from "../model/side.ts";

/** Everything that a decision about a Remote depends on. */
export interface RemoteInput {
  remote: Remote;
  pair: Pair;
  /** The Secret that contains the Remote's credential generation. */
  secret: Secret | undefined;
  given: Credentials["given"];
  links: Link[];
  /** All the links in the namespace, since several Remotes may pair the same two clusters. */
  linksInNamespace: Link[];
  /** A fresh random generation, for the decision to use if it needs one. A pure function cannot make its own. */
  newGeneration: Generation;
  install: Install;
  now: Now;
  deletingForMs: number | undefined;
}

/** A Remote's input, with what several parts of its decision derive from that. */
export interface RemoteView extends RemoteInput {
  credentials: Credentials;
  /**
   * Each link with its link record, and whether both journals agree on that. A two-way link appears once per direction.
   */
  journalled: { link: Link; record: LinkRecord | undefined; agreed: boolean }[];
}

export function viewOf(input: RemoteInput): RemoteView {
  const { remote, pair, secret, given, links } = input;
  return {
    ...input,
    credentials: { remote: keyOf(remote), generation: generationIn(secret), given, issued: issuedLogins(pair) },
    journalled: links
      .flatMap((link) => directionsOf(link, pair))
      .map(({ link }) => ({ link, ...linkJournal(pair, link, undefined) })),
  };
}

/** Whether the link's current flow reads from the side `from` and may still copy. */
export function runsFrom(record: LinkRecord | undefined, from: string): record is LinkRecord {
  return record?.flow.from === from && mayCopy(record);
}

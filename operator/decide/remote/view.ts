import type { Link } from "../../../crds/schema/link.ts";
import type { Remote } from "../../../crds/schema/remote.ts";
import { keyOf } from "../../../kube/paths.ts";
import type { Secret } from "../../../kube/secrets.ts";
import type { LinkRecord } from "../../../pod-contract/link-record.ts";
import { type Credentials, type Generation, generationIn } from "../credentials/generations.ts";
import { linkJournal } from "../link/input.ts";
import { legsOf } from "../link/modes/active-active.ts";
import type { Now } from "../model/decision.ts";
import type { Install } from "../model/ownership.ts";
import type { Pair } from "../model/side.ts";

/** Everything that a decision about a Remote depends on. */
export interface RemoteInput {
  remote: Remote;
  pair: Pair;
  /** The one that holds its generation. */
  secret: Secret | undefined;
  given: Credentials["given"];
  links: Link[];
  /** Used if one is needed. */
  newGeneration: Generation;
  install: Install;
  now: Now;
  deletingForMs: number | undefined;
}

export interface RemoteView extends RemoteInput {
  credentials: Credentials;
  /** Each link with its record, and whether both journals were read and hold that. */
  journalled: { link: Link; record: LinkRecord | undefined; agreed: boolean }[];
}

export function viewOf(seen: RemoteInput): RemoteView {
  const { remote, pair, secret, given, links } = seen;
  return {
    ...seen,
    credentials: { remote: keyOf(remote), generation: generationIn(secret), given },
    journalled: links
      .flatMap((link) => legsOf(link, pair))
      .map((link) => ({ link, ...linkJournal(pair, link, undefined) })),
  };
}

export function runsFrom(record: LinkRecord | undefined, from: string): record is LinkRecord {
  return record?.flow.from === from && record.sealedBy === undefined && !record.restore?.done;
}

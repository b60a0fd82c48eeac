import { range } from "../../../common/collections.ts";
import { parseDuration } from "../../../common/duration.ts";
import { memoize } from "../../../common/memoize.ts";
import { listed } from "../../../common/text.ts";
import { ownerSchema, type RemoteStatus, ROTATE_ANNOTATION } from "../../../crds/schema/remote.ts";
import { keyOf } from "../../../kube/paths.ts";
import { snapshotsOf } from "../../../pod-contract/progress.ts";
import { claimOf } from "../credentials/claims.ts";
import {
  directionLogin,
  directionPrefix,
  directionWorks,
  generationSecret,
  loginFails,
  loginWorks,
  needsSetUp,
} from "../credentials/generations.ts";
import { copierOf } from "../link/copiers/choose.ts";
import { modeOf } from "../link/modes/modes.ts";
import { type Outcome, ready, stalled, timeOf, waiting } from "../model/conditions.ts";
import type { Action, Decision, Manifest } from "../model/decision.ts";
import type { OwnerRecord } from "../model/owner-record.ts";
import { isWatching, ownershipOf, underOwnership } from "../model/ownership.ts";
import { awaitedDependants, mayAnswerSoon } from "../model/removal.ts";
import { copiesNatively, makesUsers, otherSide, type Side, sideNamed } from "../model/side.ts";
import { needsGroupNames } from "./group-rights.ts";
import { peerOf, registerPeers } from "./peers.ts";
import { grantMissing, release, revokeSurplus, updateClaim } from "./rights.ts";
import { ownerWrites } from "./takeover.ts";
import { type RemoteInput, type RemoteView, runsFrom, viewOf } from "./view.ts";

/** Longer than a link tries to clean up, and short enough to leave time for deleting the users. */
const AWAIT_LINKS_MS = 20_000;
const GIVE_UP_AFTER_MS = 25_000;

const NO_COPIES = ready("NoCredentialsNeeded", "Its links copy no records, so no replicator needs a login.");

type Direction = NonNullable<RemoteStatus["directions"]>[number];

const shownOwner = memoize((owner: OwnerRecord) => ownerSchema.safeParse(owner).data);

export function decideRemote(seen: RemoteInput): Decision<RemoteStatus> {
  const { remote, pair, install, deletingForMs } = seen;
  const ownership = ownershipOf(pair, remote.metadata.namespace, install);
  const view = viewOf(seen);
  const decided =
    deletingForMs === undefined ? decideUsers(view, ownership.owner?.term) : decideRemoval(view, deletingForMs);
  const decision = underOwnership(ownership, decided);
  const { actions, tenure } = ownerWrites(seen, ownership);
  const watching = isWatching(ownership);
  return {
    ...decision,
    status: {
      ...(!watching && decision.status),
      install: install.id,
      owner: ownership.owner && shownOwner(ownership.owner),
    },
    readRequest: { ...decision.readRequest, tenure: tenure ?? decision.readRequest.tenure },
    actions: [...actions, ...decision.actions],
  };
}

/** Rotation is by overlap: make the new users, see them in use, then delete the old. A takeover is one too. */
function decideUsers(view: RemoteView, term: number | undefined): Decision<RemoteStatus> {
  const { remote, pair, secret, now, credentials } = view;
  const { clusters } = remote.spec;
  const idle = { status: {}, readRequest: { clusters }, actions: [] };
  const { generation, given } = credentials;
  if (secret && !generation) {
    const message = `Secret ${secret.metadata.name} is not in a form that this release knows. Upgrade Understudy, or delete it to have new users made.`;
    return { ...idle, outcome: stalled("SecretInvalid", message) };
  }
  const request = remote.metadata.annotations?.[ROTATE_ANNOTATION];
  const renewed = (): Manifest => generationSecret(remote, { ...view.newGeneration, request, term }, secret);
  if (!generation || (generation.term ?? 0) < (term ?? 0)) {
    const problem = pair.find((side) => side.problem)?.problem;
    return { ...idle, outcome: problem ?? waiting("Provisioning", "Making credentials."), secret: renewed() };
  }

  const directions = clusters.map((from) => directionOf(view, from));
  const logins = clusters.flatMap((from) =>
    clusters.flatMap((on) => {
      const login = directionLogin(credentials, from, on);
      return login ? [{ side: sideNamed(pair, on), from, login }] : [];
    }),
  );
  const usable = logins.filter(({ side: { name, facts } }) => given.has(name) || !facts || makesUsers(facts));
  const setUp = usable.flatMap(({ side, from, login }): Action[] =>
    side.facts && !given.has(side.name) && needsSetUp(side.facts, login)
      ? [{ do: "putUser", on: side.name, login }]
      : grantMissing(view, side, from),
  );

  const isOld = (on: string, username: string): boolean =>
    !logins.some(({ side, login }) => side.name === on && login.username === username);
  const oldMade = madeUsers(view).filter(({ on, username }) => isOld(on, username));
  const oldGiven = ({ name, facts }: Side): string[] =>
    claimOf(facts, credentials.remote).users.filter((user) => isOld(name, user));
  const switched = directions.filter((it) => it.working && hasSwitched(view, it)).map(({ from }) => from);
  const actions = [
    ...pair.flatMap((side) => {
      const claiming = updateClaim(view, side);
      if (claiming.length > 0) return claiming;
      return [...revokeSurplus(view, side), ...release(view, side, switched.length === 2 ? oldGiven(side) : [])];
    }),
    ...setUp,
    ...registerPeers(pair, credentials, (on) =>
      logins.some(({ side, login }) => side.name === on && loginWorks(side.facts, login)),
    ),
    ...oldMade
      .filter(({ from }) => switched.includes(from))
      .map(({ on, username }): Action => ({ do: "deleteUser", on, username })),
  ];

  const rotates = clusters.some((name) => !given.has(name));
  const rotating = oldMade.length + pair.flatMap(oldGiven).length > 0;
  const dueMs = generation.createdMs + parseDuration(remote.spec.rotateEvery);
  const wanted = now.ms >= dueMs || (request !== undefined && request !== generation.request);
  const problems = [...pair.map(({ problem }) => problem), ...pair.map((side) => loginProblem(view, side))];
  const needless = view.links.length > 0 && view.links.every((link) => !modeOf(link).copies);
  const problem = problems.find(Boolean);
  const peers = clusters.flatMap((on) => {
    const peer = peerOf(pair, credentials, on);
    return peer ? [{ on, peer }] : [];
  });
  return {
    outcome:
      needless && problem?.reason === "CredentialsNeeded" ? NO_COPIES : (problem ?? outcomeOf(directions, rotating)),
    status: {
      directions,
      ...(rotates && { lastRotationTime: timeOf(generation.createdMs), nextRotationTime: timeOf(dueMs) }),
    },
    readRequest: {
      clusters,
      logins: usable.map(({ side, login }) => ({ on: side.name, login })),
      peers,
      groups: needsGroupNames(view),
    },
    actions,
    secret: rotates && wanted && directions.every(({ working }) => working) && !rotating ? renewed() : undefined,
  };
}

function directionOf({ pair, credentials }: RemoteView, from: string): Direction {
  const to = otherSide(pair, from).name;
  const [sourceUser, user] = [from, to].map((on) => directionLogin(credentials, from, on)?.username);
  return {
    from,
    to,
    user,
    ...(sourceUser !== user && { sourceUser }),
    working: directionWorks(pair, credentials, from),
  };
}

/** Why there is no login for this side, if that takes a person. */
function loginProblem({ remote, given }: RemoteView, { name, facts }: Side): Outcome | undefined {
  const read = given.get(name);
  if (!facts || read?.problem) return read?.problem;
  if (!read) {
    const cure = `Make a user for the replicators there, put its login in a Secret, and add {cluster: ${name}, secretRef: {name: SECRET}} to spec.credentials.`;
    const why = facts.info.cannotManage?.users;
    return why === undefined
      ? undefined
      : stalled("CredentialsNeeded", `No user can be made on ${name}. ${why} ${cure}`);
  }
  const secret = remote.spec.credentials?.find(({ cluster }) => cluster === name)?.secretRef.name;
  const message = `${name} does not accept the login of ${read.login.username}. Correct Secret ${secret}, or the user.`;
  return loginFails(facts, read.login) ? stalled("LoginFailed", message) : undefined;
}

function outcomeOf(directions: Direction[], rotating: boolean): Outcome {
  const broken = directions.find(({ working }) => !working);
  if (broken)
    return waiting("Provisioning", `Setting up ${broken.user}, which copies from ${broken.from} to ${broken.to}.`);
  if (rotating)
    return ready("Rotating", "The users are being replaced. The old ones go once every replicator has switched.");
  return ready("CredentialsWork", "The users of both directions can log in.");
}

function madeUsers({ remote, pair }: RemoteView): { on: string; from: string; username: string }[] {
  return pair.flatMap(({ name: on, facts }) =>
    remote.spec.clusters.flatMap((from) =>
      (facts?.rights.users ?? [])
        .filter(({ name }) => name.startsWith(directionPrefix(keyOf(remote), from)))
        .map(({ name: username }) => ({ on, from, username })),
    ),
  );
}

/** Whether no pod still depends on an older user of this direction. */
function hasSwitched({ pair, journalled }: RemoteView, { from, to, user, sourceUser = user }: Direction): boolean {
  return journalled.every(({ link, record }) => {
    if (!runsFrom(record, from) || !copierOf({ link, pair }).keepsCheckpoints) return true;
    const switched = snapshotsOf(sideNamed(pair, to).facts?.progress ?? new Map(), keyOf(link)).filter(
      (it) => it.flow === record.flow.id && it.user === user && (it.sourceUser ?? it.user) === sourceUser,
    );
    return range(0, record.settings.replicas).every((ordinal) => switched.some((it) => it.ordinal === ordinal));
  });
}

function decideRemoval(seen: RemoteView, deletingForMs: number): Decision<RemoteStatus> {
  const awaited = awaitedDependants(seen.links, deletingForMs, AWAIT_LINKS_MS);
  const users = madeUsers(seen);
  const givenOn = (side: Side): string[] =>
    copiesNatively(side) ? [] : claimOf(side.facts, seen.credentials.remote).users;
  const actions = [
    ...users.map(({ on, username }): Action => ({ do: "deleteUser", on, username })),
    ...seen.pair.flatMap((side) => release(seen, side, givenOn(side))),
  ];
  const remains = [
    ...users.map(({ on, username }) => `user ${username} on ${on}`),
    ...seen.pair.flatMap((side) => givenOn(side).map((user) => `the rights of ${user} on ${side.name}`)),
    ...seen.pair
      .filter(({ facts }) => !facts)
      .map(
        ({ name }) =>
          `${seen.given.has(name) ? "the given user's rights" : "the users repl-from-*"} on ${name}, which does not answer`,
      ),
  ];
  const more = actions.length > 0 || seen.pair.some(mayAnswerSoon);
  const done = awaited.length === 0 && (!more || deletingForMs >= GIVE_UP_AFTER_MS);
  const removed =
    seen.given.size > 0
      ? "The users that it made are removed. The given ones stay."
      : "Its users are removed from both clusters.";
  const left = seen.pair.some(copiesNatively)
    ? ["each cluster's entry for the other, and the given users' rights, since the brokers go on copying"]
    : remains;
  const deletionMessage = left.length > 0 ? `Left behind: ${listed(left)}.` : removed;
  return {
    outcome: waiting(
      "Deleting",
      `Waiting to remove ${listed([...awaited.map((name) => `link ${name}`), ...remains])}.`,
    ),
    status: {},
    readRequest: { clusters: seen.remote.spec.clusters },
    actions: awaited.length > 0 ? [] : actions,
    deletionMessage: done ? deletionMessage : undefined,
  };
}

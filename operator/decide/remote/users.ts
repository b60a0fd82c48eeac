import type { Login } from "../../../brokers/api/model/connection.ts";
import { range } from "../../../common/collections.ts";
import { parseDuration } from "../../../common/duration.ts";
import { listed } from "../../../common/text.ts";
import { timeOf } from "../../../common/time.ts";
import { type RemoteStatus, ROTATE_ANNOTATION } from "../../../crds/schema/remote.ts";
import { keyOf } from "../../../kube/paths.ts";
import { snapshotsOf } from "../../../pod-contract/progress.ts";
import { generationSecret } from "../credentials/generation.ts";
import { directionLogin } from "../credentials/logins.ts";
import { peerOf, registerPeers } from "../credentials/peers.ts";
import { directionWorks, loginFails, loginWorks, needsSetUp } from "../credentials/readiness.ts";
import { awaitsNewUsers } from "../credentials/retired.ts";
import { copierOf } from "../link/copiers/choose.ts";
import { modeOf } from "../link/modes/modes.ts";
import { type Outcome, ready, stalled, waiting } from "../model/conditions.ts";
import type { Action, Decision, Manifest } from "../model/decision.ts";
import { ANNOUNCED } from "../model/ownership.ts";
import { claimOf } from "../model/rights/claims.ts";
import { directionPrefix } from "../model/rights/replicator-users.ts";
import { makesUsers, otherSide, type Side, sideNamed } from "../model/side.ts";
import { needsGroupNames } from "./group-rights.ts";
import { grantMissing, release, revokeSurplus, updateClaim } from "./rights.ts";
import { awaitedCertificate, certificatesAreDue, keepKafkaUsers } from "./strimzi.ts";
import { type RemoteView, runsFrom } from "./view.ts";

const NO_COPIES = ready("NoCredentialsNeeded", "Its links copy no records, so no replicator needs a login.");

type DirectionStatus = NonNullable<RemoteStatus["directions"]>[number];

/** The login on `side` for copying from the side named `from`. */
interface DirectionLogin {
  side: Side;
  from: string;
  login: Login;
}

/**
 * Keeps the replicators' users of both directions working, and rotates them. Rotation is by overlap: make the new
 * users, wait until every replicator has switched to them, then delete the old ones. A takeover starts a rotation too,
 * which locks out the pods of the install that was in charge, and so does a link that runs a direction again.
 */
export function decideUsers(view: RemoteView, term: number | undefined): Decision<RemoteStatus> {
  const { remote, pair, secret, now, credentials } = view;
  const { clusters } = remote.spec;
  const { generation, given } = credentials;
  const idle = { status: {}, readRequest: { clusters }, actions: [] };
  if (secret && !generation) {
    const message = `Secret ${secret.metadata.name} is not in a form that this release knows. Upgrade Understudy, or delete it to have new users made.`;
    return { ...idle, outcome: stalled("SecretInvalid", message) };
  }
  const request = remote.metadata.annotations?.[ROTATE_ANNOTATION];
  const renewed = (): Manifest => generationSecret(remote, { ...view.newGeneration, request, term }, secret);
  if (!generation || (generation.term ?? ANNOUNCED) < (term ?? ANNOUNCED)) {
    const problem = pair.find((side) => side.problem)?.problem;
    return { ...idle, outcome: problem ?? waiting("Provisioning", "Making credentials."), secret: renewed() };
  }

  const directions = clusters.map((from) => directionOf(view, from));
  const logins = currentLogins(view);
  const usable = logins.filter(({ side: { name, facts } }) => given.has(name) || !facts || makesUsers(facts));
  const loginWorksOn = (on: string): boolean =>
    logins.some(({ side, login }) => side.name === on && loginWorks(side.facts, login));

  const isOld = (on: string, username: string): boolean =>
    !logins.some(({ side, login }) => side.name === on && login.username === username);
  const oldMade = madeUsers(view).filter(({ on, username }) => isOld(on, username));
  const oldGiven = ({ name, facts }: Side): string[] =>
    claimOf(facts, credentials.remote).users.filter((user) => isOld(name, user));
  const isRotating = oldMade.length + pair.flatMap(oldGiven).length > 0;
  const switched = directions.filter((it) => isRotating && it.working && hasSwitched(view, it)).map(({ from }) => from);
  // A given user serves both directions, so it is released only when both have switched.
  const releasable = (side: Side): string[] => (switched.length === directions.length ? oldGiven(side) : []);
  const actions = [
    ...pair.flatMap((side) => tidyRights(view, side, releasable(side))),
    ...usable.flatMap((login) => setUp(view, login)),
    ...registerPeers(pair, credentials, loginWorksOn),
    ...keepKafkaUsers(view),
    ...oldMade
      .filter(({ from }) => switched.includes(from))
      .map(({ on, username }): Action => ({ do: "deleteUser", on, username })),
  ];

  const hasMadeUsers = clusters.some((name) => !given.has(name));
  const dueMs = generation.createdMs + parseDuration(remote.spec.rotateEvery);
  const isRequested = request !== undefined && request !== generation.request;
  const isDue = (isRequested || now.ms >= dueMs) && directions.every(({ working }) => working);
  // A certificate that has expired does not work, so its replacement cannot wait for the directions to.
  const isRoutine = hasMadeUsers && !isRotating && (isDue || certificatesAreDue(view));
  // A link that copies nothing meanwhile must not wait for another link's pods to finish the last rotation.
  const isAwaited = view.journalled.some(
    ({ record, agreed }) => agreed && record && awaitsNewUsers(credentials, record),
  );
  const peers = clusters.flatMap((on) => {
    const peer = peerOf(pair, credentials, on);
    return peer ? [{ on, peer }] : [];
  });
  return {
    outcome: outcomeOf(view, directions, isRotating),
    status: {
      directions,
      ...(hasMadeUsers && { lastRotationTime: timeOf(generation.createdMs), nextRotationTime: timeOf(dueMs) }),
    },
    readRequest: {
      clusters,
      logins: usable.map(({ side, login }) => ({ on: side.name, login })),
      peers,
      groups: needsGroupNames(view),
    },
    actions,
    secret: isRoutine || isAwaited ? renewed() : undefined,
  };
}

function currentLogins({ remote, pair, credentials }: RemoteView): DirectionLogin[] {
  const { clusters } = remote.spec;
  return clusters.flatMap((from) =>
    clusters.flatMap((on) => {
      const login = directionLogin(credentials, from, on);
      return login ? [{ side: sideNamed(pair, on), from, login }] : [];
    }),
  );
}

/** A made user is created first, and granted its rights by a later decision. */
function setUp(view: RemoteView, { side, from, login }: DirectionLogin): Action[] {
  const isMade = !view.credentials.given.has(side.name);
  if (isMade && side.facts && needsSetUp(side.facts, login)) return [{ do: "putUser", on: side.name, login }];
  return grantMissing(view, side, from);
}

/** Nothing is revoked on a side until the Remote's claim there is up to date. */
function tidyRights(view: RemoteView, side: Side, releasable: string[]): Action[] {
  const claiming = updateClaim(view, side);
  if (claiming.length > 0) return claiming;
  return [...revokeSurplus(view, side), ...release(view, side, releasable)];
}

function directionOf({ pair, credentials }: RemoteView, from: string): DirectionStatus {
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

/** Why the replicators have no working login on this side, if it takes a person to mend that. */
function loginProblem({ remote, given }: RemoteView, { name, facts }: Side): Outcome | undefined {
  const read = given.get(name);
  if (!facts || read?.problem) return read?.problem;
  if (!read) {
    const cure = `Make a user for the replicators there, put its login in a Secret, and add {cluster: ${name}, secretRef: {name: SECRET}} to spec.credentials.`;
    const why = facts.info.cannotManage?.users;
    if (why === undefined) return undefined;
    return stalled("CredentialsNeeded", `No user can be made on ${name}. ${why} ${cure}`);
  }
  const secret = remote.spec.credentials?.find(({ cluster }) => cluster === name)?.secretRef.name;
  const message = `${name} does not accept the login of ${read.login.username}. Correct Secret ${secret}, or the user.`;
  return loginFails(facts, read.login) ? stalled("LoginFailed", message) : undefined;
}

/** Brokers that copy by themselves may go on with the token that they first read, which works until it expires. */
function outdatedToken({ pair }: RemoteView, { name, facts }: Side): Outcome | undefined {
  const peer = otherSide(pair, name);
  const brokers = facts?.info.outdatedBrokers?.[peer.facts?.info.self?.name ?? ""];
  if (!brokers) return undefined;
  const message = `The token for ${peer.name} has changed, and these brokers of ${name} are not known to have started since, so they may still use the old one: ${listed(brokers, 5)}. Restart them before it expires.`;
  return stalled("BrokersNeedRestart", message);
}

function outcomeOf(view: RemoteView, directions: DirectionStatus[], isRotating: boolean): Outcome {
  const { pair, links } = view;
  const problems = [...pair.map(({ problem }) => problem), ...pair.map((side) => loginProblem(view, side))];
  const problem = problems.find(Boolean);
  const copiesNothing = links.length > 0 && links.every((link) => !modeOf(link).copies);
  if (copiesNothing && problem?.reason === "CredentialsNeeded") return NO_COPIES;
  if (problem) return problem;
  const broken = directions.find(({ working }) => !working);
  if (broken)
    return waiting(
      "Provisioning",
      `Setting up ${broken.user}, which copies from ${broken.from} to ${broken.to}.${awaitedCertificate(view)}`,
    );
  const outdated = pair.map((side) => outdatedToken(view, side)).find(Boolean);
  if (outdated) return outdated;
  if (isRotating)
    return ready("Rotating", "The users are being replaced. The old ones go once every replicator has switched.");
  return ready("CredentialsWork", "The users of both directions can log in.");
}

/** The users of every generation that the operator has made for this Remote, on the sides that can be read. */
export function madeUsers({ remote, pair }: RemoteView): { on: string; from: string; username: string }[] {
  return pair.flatMap(({ name: on, facts }) =>
    remote.spec.clusters.flatMap((from) =>
      (facts?.rights.users ?? [])
        .filter(({ name }) => name.startsWith(directionPrefix(keyOf(remote), from)))
        .map(({ name: username }) => ({ on, from, username })),
    ),
  );
}

/** Whether every replicator that copies in this direction has reported that it logs in with the current users. */
function hasSwitched(
  { pair, journalled }: RemoteView,
  { from, to, user, sourceUser = user }: DirectionStatus,
): boolean {
  return journalled.every(({ link, record }) => {
    if (!runsFrom(record, from) || !copierOf({ link, pair }).keepsCheckpoints) return true;
    const switched = snapshotsOf(sideNamed(pair, to).facts?.progress ?? new Map(), keyOf(link)).filter(
      (it) => it.flow === record.flow.id && it.user === user && (it.sourceUser ?? it.user) === sourceUser,
    );
    return range(0, record.settings.replicas).every((ordinal) => switched.some((it) => it.ordinal === ordinal));
  });
}

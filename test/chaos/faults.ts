import { driverNamed } from "../../brokers/drivers.ts";
import { type Remote, ROTATE_ANNOTATION } from "../../crds/schema/remote.ts";
import { loseRegion } from "../demo/run.ts";
import type { LostRecords } from "../sandbox/driver.ts";
import type { PodFilter } from "../sandbox/node/node.ts";
import { type ServerProcess, waitFor } from "../sandbox/process.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { type Fault, traitsOf } from "./catalogue.ts";
import { operatorPods, replicatorPods, type Stage } from "./stage.ts";

const SLOW_ROUND_TRIP_MS = 400;
const REMOTE = "a-b";
const PATIENCE_MS = 120_000;

/** Ends a fault, and resolves once what it struck runs again. */
type Heal = () => unknown;
/** Starts a fault. Undefined if it cannot be played here. */
type Strike = () => Promise<Heal | undefined>;

/** Does what must come before a fault can strike. `onLoss` is told what an unclean election has lost. */
export async function prepare(stage: Stage, fault: Fault, onLoss: (lost: LostRecords) => void): Promise<Strike> {
  if (fault.name !== "unclean election") return () => inject(stage, fault);
  const kill = await stage.sandbox.regions[fault.side ?? "a"].nodeFaults?.prepareUncleanElection?.();
  return async () => {
    const elect = await kill?.();
    return elect && (async () => onLoss(await elect()));
  };
}

async function inject(stage: Stage, { name, side = "a" }: Fault): Promise<Heal | undefined> {
  const { sandbox } = stage;
  const { process: broker, nodeFaults } = sandbox.regions[side];
  const needsPods = ["replicator", "remote"].includes(traitsOf({ name }).target);
  if (needsPods && !driverNamed(sandbox.driver.name).traits.usesReplicatorPods) return undefined;
  switch (name) {
    case "kill operator":
      return killPods(sandbox, operatorPods);
    case "freeze operator":
    case "freeze operator past its lease":
      return freezePods(sandbox, operatorPods);
    case "kill replicator":
      return killPods(sandbox, replicatorPods(stage, side));
    case "freeze replicator":
      return freezePods(sandbox, replicatorPods(stage, side));
    case "kill API server":
      return killServer(sandbox.apiServer);
    case "freeze API server":
      return freezeServer(sandbox.apiServer);
    case "kill broker":
      return broker && killServer(broker);
    case "freeze broker":
      return broker && freezeServer(broker);
    case "cut paths":
      sandbox.refuse(side);
      return () => sandbox.heal(side);
    case "black-hole paths":
      sandbox.blackHole(side);
      return () => sandbox.heal(side);
    case "lose region":
      await loseRegion(sandbox, stage.shop, side);
      return () => sandbox.heal(side);
    case "slow paths":
      sandbox.delay(side, SLOW_ROUND_TRIP_MS);
      return () => sandbox.delay(side, 0);
    case "rotate credentials":
      return rotate(sandbox);
    case "rolling restart":
      return nodeFaults?.rollingRestart?.();
    case "kill bookie":
      return nodeFaults?.killBookie?.();
    case "kill one broker":
    case "kill node":
    case "node down through a drain":
    case "node down until served":
      return nodeFaults?.killNode?.();
    case "move partitions":
      return nodeFaults?.movePartitions?.();
    case "owner changes":
    case "leader changes":
      return nodeFaults?.changeLeaders?.();
    case "stalled follower":
      return nodeFaults?.stallFollower?.();
    case "unclean election":
      throw new Error("An unclean election must be prepared.");
  }
}

function untilRunning({ node }: Sandbox, pods: PodFilter): Promise<unknown> {
  return waitFor("the Pod that the fault is for to run", () => node.processes(pods).length > 0, PATIENCE_MS);
}

async function killPods(sandbox: Sandbox, pods: PodFilter): Promise<Heal> {
  await untilRunning(sandbox, pods);
  await Promise.all(sandbox.node.processes(pods).map(({ namespace, name }) => sandbox.node.kill(namespace, name)));
  return () => undefined; // The node restarts them.
}

async function freezePods(sandbox: Sandbox, pods: PodFilter): Promise<Heal> {
  await untilRunning(sandbox, pods);
  return sandbox.node.freeze(pods);
}

function killServer(server: ServerProcess): Heal {
  server.signal("SIGKILL");
  return () => server.restart();
}

function freezeServer(server: ServerProcess): Heal {
  server.signal("SIGSTOP");
  return () => server.signal("SIGCONT");
}

async function rotate(sandbox: Sandbox): Promise<Heal> {
  const usersOf = (remote?: Remote) => remote?.status?.directions?.map(({ user }) => user) ?? [];
  const metadata = { annotations: { [ROTATE_ANNOTATION]: new Date().toISOString() } };
  const old = usersOf(await sandbox.patch<Remote>("Remote", REMOTE, { metadata }));
  async function isRotated(): Promise<boolean> {
    const remote = await sandbox.get<Remote>("Remote", REMOTE);
    const works = remote?.status?.conditions?.some(({ reason }) => reason === "CredentialsWork") ?? false;
    return works && !usersOf(remote).some((user) => old.includes(user));
  }
  return () => waitFor("the replicators' old users to be replaced", isRotated, PATIENCE_MS);
}

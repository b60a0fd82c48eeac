import type { Agent } from "undici";
import { type Dispatched, dispatch, type Handler } from "../../../memory-narad/http.ts";
import type { Process } from "../../../virtual-time/scheduler.ts";
import type { Machine } from "../machine.ts";
import type { Region } from "../region.ts";
import type { World } from "../world.ts";

const SLOW_MS = 1000;
/** The statuses that the driver takes as answers. It asks for topics that may be missing, and probes with bad batches. */
const isAnswer = (status = 0): boolean => (status >= 200 && status <= 400) || [404, 409, 410].includes(status);

interface Ends {
  machine: Machine;
  process: Process;
  agent: Agent;
  to: Region;
}

/** Carries one of the driver's requests to a side's Narad, and tells the world if it is hindered. */
export function sendToNarad(world: World, ends: Ends, sent: Dispatched, handler: Handler): void {
  const { machine, process, agent, to } = ends;
  const { narad: broker } = to;
  const [path, sentAtMs] = [broker.pathFrom(machine), world.nowMs];
  const mishap = machine.drawMishap(`${sent.method} ${sent.path}`, to.name);
  const hinder = (): void => world.tell({ is: "hindered", process });
  if (mishap || path.isBlackHole) hinder();
  const onArrival = (): void => {
    broker.sender = process;
  };
  const onEnd = (status?: number): void => {
    if (!agent.destroyed && (!isAnswer(status) || world.nowMs - sentAtMs > SLOW_MS)) hinder();
  };
  dispatch({ narad: broker.cluster, path, clock: process, agent, mishap, onArrival, onEnd }, sent, handler);
}

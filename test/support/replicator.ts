import { pino } from "pino";
import type { AccessFile } from "../../pod-contract/access-file.ts";
import { Replicator } from "../../replicator/replicator.ts";
import { ReplicatorMetrics } from "../../replicator/run/metrics.ts";

/** Runs one in this process. Its lines go to `logged`, and its `stop` is in `running` until it is called. */
export function runReplicator(
  ordinal: number,
  readAccess: () => Promise<AccessFile>,
  { running, logged }: { running: Set<() => Promise<void>>; logged: string[] },
) {
  const log = pino({ level: "debug" }, { write: (line: string) => void logged.push(line) });
  const metrics = new ReplicatorMetrics();
  const replicator = new Replicator({ ordinal, readAccess, log, metrics });
  const ended = replicator.run();
  const stop = async () => {
    running.delete(stop);
    replicator.stop();
    await ended;
  };
  running.add(stop);
  return { stop, metrics };
}

import { readFileSync, statSync, writeFileSync } from "node:fs";
import { type RunningProcess, startProcess, waitFor } from "../process.ts";

const START_TIMEOUT_MS = 110_000;
const LOGGING = ["showDateTime=true", "dateTimeFormat=HH:mm:ss.SSS", "showThreadName=false", "showShortLogName=true"];

interface NodeOptions {
  java: string[];
  configFile: string;
  logFile: string;
  clusterId: string;
  adminPassword: string;
}

/** One node's process, which can be started again on the same storage. */
export function nodeProcess({ java, configFile, logFile, clusterId, adminPassword }: NodeOptions) {
  const command = [...java, ...LOGGING.map((option) => `-Dorg.slf4j.simpleLogger.${option}`), "Broker", configFile];
  const env = { CLUSTER_ID: clusterId, ADMIN_PASSWORD: adminPassword };
  let child: RunningProcess | undefined;

  return {
    async start(): Promise<void> {
      writeFileSync(logFile, "", { flag: "a" });
      const logStart = statSync(logFile).size;
      const log = () => readFileSync(logFile).subarray(logStart).toString();
      let hasExited = false;
      child = startProcess(command, { env, logFile });
      void child.exited.then(() => {
        hasExited = true;
      });
      await waitFor(
        `Kafka (see ${logFile})`,
        () => hasExited || log().includes("Kafka Server started"),
        START_TIMEOUT_MS,
      );
      if (hasExited) throw new Error(`Kafka exited. The end of ${logFile}:\n${log().slice(-2000)}`);
    },
    async kill(): Promise<void> {
      child?.signal("SIGKILL");
      await child?.exited;
    },
    pid: (): number => child?.pid ?? Number.NaN,
    signal: (name: NodeJS.Signals) => child?.signal(name),
    shutDown: async () => child?.stop(START_TIMEOUT_MS),
  };
}

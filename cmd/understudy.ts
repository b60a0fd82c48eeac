#!/usr/bin/env node
import { setFlagsFromString } from "node:v8";
import { pino } from "pino";
import { messageOf } from "../common/text.ts";
import { type Command, parseCommand, usage } from "./arguments.ts";

async function main(args: string[]): Promise<number> {
  if (args.includes("--help") || args.includes("-h")) {
    process.stdout.write(usage());
    return 0;
  }
  let command: Command;
  try {
    command = parseCommand(args, process.env.POD_NAME);
  } catch (error) {
    process.stderr.write(`${messageOf(error)}\n\n${usage()}`);
    return 2;
  }

  const log = pino(
    { level: command.logLevel, base: undefined, timestamp: pino.stdTimeFunctions.isoTime },
    pino.destination({ sync: true }),
  );
  const stop = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
  try {
    // Imported on demand: a replicator has no use for the Kubernetes client, which is slow to load.
    if (command.name === "operator")
      await (await import("../operator/main.ts")).runOperator(command.settings, log, stop.signal);
    else if (command.name === "verifier")
      await (await import("../verifier/main.ts")).runVerifier(command.settings, log, stop.signal);
    else await (await import("../replicator/main.ts")).runReplicator(command.settings, log, stop.signal);
    log.info("stopped");
    return 0;
  } catch (error) {
    log.fatal(messageOf(error));
    return 1;
  }
}

// V8 would otherwise let the heap grow to four times what is live before it collects.
setFlagsFromString("--heap-growing-percent=25");
process.exit(await main(process.argv.slice(2)));

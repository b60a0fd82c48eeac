#!/usr/bin/env node
import { processTerminal } from "../plugin/cli/terminal.ts";
import { run } from "../plugin/run.ts";

const stop = new AbortController();
for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
// process.exit() would drop any output that a pipe has not taken yet.
process.exitCode = await run(process.argv.slice(2), {
  terminal: processTerminal(),
  env: process.env,
  stop: stop.signal,
  pollMs: 500,
});

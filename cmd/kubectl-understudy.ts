#!/usr/bin/env node
import { run } from "../plugin/run.ts";
import { processTerminal } from "../plugin/terminal.ts";

const stop = new AbortController();
for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
// Not process.exit(), which would cut off output that a pipe has not taken yet.
process.exitCode = await run(process.argv.slice(2), {
  terminal: processTerminal(),
  env: process.env,
  stop: stop.signal,
  pollMs: 500,
});

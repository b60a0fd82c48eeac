import type { Command } from "../cli/command.ts";
import { check } from "./check.ts";
import { drillPause } from "./drill/pause.ts";
import { drillRoundTrip } from "./drill/round-trip.ts";
import { history } from "./history.ts";
import { init } from "./init.ts";
import { failback, failover } from "./move.ts";
import { pause, resume } from "./pause.ts";
import { release } from "./release.ts";
import { rotate } from "./rotate.ts";
import { skip } from "./skip.ts";
import { status } from "./status.ts";
import { strandedCommands } from "./stranded.ts";
import { takeover } from "./takeover.ts";
import { verify } from "./verify.ts";

/** In the order in which the help lists them. */
export const COMMANDS: Command[] = [
  status,
  check,
  verify,
  failover,
  failback,
  takeover,
  pause,
  resume,
  skip,
  rotate,
  ...strandedCommands,
  drillPause,
  drillRoundTrip,
  history,
  init,
  release,
];

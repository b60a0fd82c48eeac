import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type RunningProcess, startProcess } from "../../process.ts";
import { configText, type Settings } from "../config.ts";

const UNVERIFIED = ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"];

/** One JVM of a cluster, with a folder and a log of its own. */
export class Server {
  readonly logFile: string;
  readonly #dir: string;
  readonly #command: string[];
  #child: RunningProcess | undefined;

  /** `main` is a class and its arguments, after which comes the file that holds `settings`. */
  constructor(dir: string, java: string[], main: string[], settings: Settings) {
    const file = join(dir, "server.conf");
    mkdirSync(dir, { recursive: true });
    writeFileSync(file, configText(settings), { mode: 0o600 });
    this.logFile = `${dir}.log`;
    this.#dir = dir;
    // Checking the bytecode is a good part of a start's work. Native libraries are unpacked to the temporary folder.
    this.#command = [...java, ...UNVERIFIED, `-Djava.io.tmpdir=${dir}`, ...main, file];
  }

  /** Does nothing while it runs. */
  start(): void {
    if (this.#child) return;
    this.#child = startProcess(this.#command, { cwd: this.#dir, logFile: this.logFile });
    void this.#child.exited.then(() => {
      this.#child = undefined;
    });
  }

  signal(signal: NodeJS.Signals): void {
    this.#child?.signal(signal);
  }

  async kill(): Promise<void> {
    this.signal("SIGKILL");
    await this.#child?.exited;
  }
}

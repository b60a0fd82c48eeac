import { createInterface } from "node:readline";
import { stripVTControlCharacters } from "node:util";

const COLOURS = { good: 32, warn: 33, bad: 31, strong: 1 } as const;
export type Tone = keyof typeof COLOURS;

export interface Terminal {
  print(...lines: string[]): void;
  /** To standard error. */
  warn(line: string): void;
  /** Replaces the screen. Absent unless the output is a terminal. */
  redraw?(lines: string[]): void;
  /** Absent unless someone can see the question and answer it. */
  ask?(question: string, stop: AbortSignal): Promise<string>;
  /** True once standard output can no longer be written, as when the reader of a pipe has ended. */
  closed(): boolean;
}

/** Everything is rendered in colour, and the terminal takes it out where it is not wanted. */
export function paint(tone: Tone, text: string): string {
  return `\x1b[${COLOURS[tone]}m${text}\x1b[0m`;
}

export function wantsColour(isTerminal: boolean, env: NodeJS.ProcessEnv): boolean {
  return isTerminal && !env.NO_COLOR && env.TERM !== "dumb";
}

/** Aligns the cells in columns, whether or not they are coloured. */
export function table(rows: string[][], indent = ""): string[] {
  const widthOf = (cell = ""): number => stripVTControlCharacters(cell).length;
  const widths: number[] = [];
  for (const row of rows)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  const pad = (cell: string, column: number): string => cell + " ".repeat((widths[column] ?? 0) - widthOf(cell));
  return rows.map((row) => indent + row.map(pad).join("  ").trimEnd());
}

export function processTerminal(): Terminal {
  const { stdin, stdout, stderr, env } = process;
  let closed = false;
  // A write error must not end the process: a drill would be left half done because it was piped into `head`.
  stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (!closed && error.code !== "EPIPE") {
      stderr.write(`error: the output could not be written: ${error.message}\n`);
      process.once("exit", () => (process.exitCode ||= 1));
    }
    closed = true;
  });
  stderr.on("error", () => undefined);
  const write = (stream: NodeJS.WriteStream, lines: string[], prefix = ""): void => {
    const text = lines.map((line) => `${line}\n`).join("");
    stream.write(prefix + (wantsColour(stream.isTTY, env) ? text : stripVTControlCharacters(text)));
  };
  return {
    print: (...lines) => write(stdout, lines),
    warn: (line) => write(stderr, [line]),
    redraw: stdout.isTTY && env.TERM !== "dumb" ? (lines) => write(stdout, lines, "\x1b[H\x1b[J") : undefined,
    ask: stdin.isTTY && stderr.isTTY ? ask : undefined,
    closed: () => closed,
  };
}

/** The end of input, or an interruption, is an empty answer. */
function ask(question: string, stop: AbortSignal): Promise<string> {
  const lines = createInterface({ input: process.stdin, terminal: false, signal: stop });
  process.stderr.write(question);
  return new Promise<string>((resolve) => {
    lines.once("line", resolve).once("close", () => resolve(""));
  }).finally(() => lines.close());
}

import { stripVTControlCharacters } from "node:util";
import type { VerificationReport } from "../../plugin/render/verification.ts";
import { run } from "../../plugin/run.ts";
import type { Sandbox } from "./sandbox.ts";

/** Runs `kubectl understudy` against the sandbox, for a caller that judges the exit code itself. */
export async function runPlugin({ kubeconfig }: Sandbox, line: string) {
  const result = { code: -1, out: "", err: "" };
  const write = (stream: "out" | "err", lines: string[]): void => {
    result[stream] += stripVTControlCharacters(`${lines.join("\n")}\n`);
  };
  const terminal = {
    print: (...lines: string[]) => write("out", lines),
    warn: (text: string) => write("err", [text]),
    closed: () => false,
  };
  const host = { terminal, env: { KUBECONFIG: kubeconfig }, stop: new AbortController().signal, pollMs: 250 };
  result.code = await run(line.split(" "), host);
  return result;
}

export async function verify(sandbox: Sandbox, line: string): Promise<VerificationReport & { code: number }> {
  const { code, out, err } = await runPlugin(sandbox, `verify ${line} --timeout 2m -o json`);
  if (out === "") throw new Error(`kubectl understudy verify ${line} failed: ${err}`);
  return { code, ...(JSON.parse(out) as VerificationReport) };
}

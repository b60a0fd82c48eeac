import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { whyNoKubelet } from "../../sandbox/node/real/requirements.ts";
import { startProcess } from "../../sandbox/process.ts";
import { inRepository } from "../../sandbox/repository.ts";
import { run } from "../../sandbox/run.ts";

const TRIALS = ["alias", "dead node", "limits", "placement", "probes", "secret refresh", "spread", "termination"];

/** What a kubelet, its runtime or its network would change on a machine that they had to themselves. */
async function machine() {
  const settings = ["vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops", "net/ipv4/ip_forward"];
  const files = [...settings.map((it) => `/proc/sys/${it}`), "/proc/self/mounts", "/etc/hosts"];
  return {
    files: files.map((file) => readFileSync(file, "utf8")),
    links: await run(["ip", "-brief", "link"]),
    folders: ["/var/lib/kubelet", "/var/lib/cni", "/var/log/pods", "/run/containerd"].filter(existsSync),
  };
}

test("the image runs under two real kubelets, survives the loss of one, and leaves the machine as it was", {
  timeout: 1_200_000,
}, async ({ skip }) => {
  skip(!process.env.UNDERSTUDY_TEST_KUBELET, "It builds the image and takes eight minutes: npm run test:kubelet");
  const obstacle = await whyNoKubelet();
  skip(obstacle !== undefined, obstacle);
  const dir = mkdtempSync(join(tmpdir(), "understudy-trials-"));
  const [logFile, reportFile] = [join(dir, "output"), join(dir, "report.json")];
  const before = await machine();
  const program = [process.execPath, "--import=tsx", inRepository("test/e2e/kubelet/trials.ts"), reportFile];
  const trials = startProcess(program, { logFile, cwd: inRepository(".") });
  onTestFinished(async () => {
    await trials.stop(15_000);
    rmSync(dir, { recursive: true });
  });

  expect(await trials.exited, readFileSync(logFile, "utf8")).toBe(0);
  expect(JSON.parse(readFileSync(reportFile, "utf8")).passed.sort()).toEqual(TRIALS);
  expect(await machine()).toEqual(before);
  expect(await run(["find", "/sys/fs/cgroup", "-maxdepth", "2", "-name", `understudy-${trials.pid}`])).toBe("");
});

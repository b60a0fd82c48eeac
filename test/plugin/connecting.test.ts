import { spawn } from "node:child_process";
import { once } from "node:events";
import { basename, delimiter, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { chooseTarget } from "../../kube/user-kubeconfig.ts";
import { COMMANDS } from "../../plugin/commands/all.ts";
import { mockApi } from "../kube/mock-api.ts";
import { inRepository } from "../sandbox/repository.ts";
import { cluster, kubeconfig, plugin, tempFile } from "./harness.ts";

test("of a KUBECONFIG list the first file wins, and flags win over it", async () => {
  const [first, second] = [await cluster(), await cluster()];
  const files = ["/no/such/file", first.env.KUBECONFIG, kubeconfig(second.url, { token: "two" }, "second")];
  const env = { KUBECONFIG: [...files, second.env.KUBECONFIG].join(delimiter) };
  await plugin("history", { env });
  expect([first.calls.length, second.calls.length]).toEqual([2, 0]);
  await plugin("-n=shop --context second history --as jo --as-group sre", { env });
  expect(second.calls[0]).toMatchObject({
    url: { pathname: expect.stringContaining("/namespaces/shop/") },
    headers: { authorization: "Bearer two", "impersonate-user": "jo", "impersonate-group": "sre" },
  });
  await plugin("history -A --cluster second --user mock", { env });
  expect(second.calls.at(-1)?.headers.authorization).toBe("Bearer t");
  expect(second.calls.at(-1)?.url.pathname).not.toContain("namespaces");
  expect(await plugin("history --context third", { env })).toMatchObject({
    code: 1,
    err: expect.stringMatching(/third/),
  });
});

test("a credential plugin is run once, and again when its token is refused", async () => {
  const { url, calls, hooks } = await cluster();
  const script = `const { kind } = JSON.parse(process.env.KUBERNETES_EXEC_INFO);
    console.log(JSON.stringify({ status: { token: [kind, process.env.WHO, process.pid].join("-") } }))`;
  const exec = { command: process.execPath, args: ["-e", script], env: [{ name: "WHO", value: "jo" }] };
  hooks.refuse = ({ headers }) => (headers.authorization === calls[0]?.headers.authorization ? 401 : undefined);
  expect((await plugin(`status --kubeconfig ${kubeconfig(url, { exec })}`)).code).toBe(0);
  const tokens = new Set(calls.map(({ headers }) => headers.authorization));
  expect([...tokens]).toEqual(Array(2).fill(expect.stringMatching(/^Bearer ExecCredential-jo-\d+$/)));
});

test("a missing credential plugin, a silent server and missing CRDs are each named", async () => {
  const { url, hooks, env } = await cluster();
  const errorWith = async (file: string) => (await plugin(`history --request-timeout 2s --kubeconfig ${file}`)).err;
  const exec = { command: "/no/such/plugin", installHint: "Install it." };
  expect(await errorWith(kubeconfig(url, { exec }))).toMatch(/could not be run.*Install it/);
  expect(await errorWith(kubeconfig((await mockApi(() => undefined)).url))).toContain("no answer within 2s");
  hooks.refuse = () => 404;
  expect((await plugin("history", { env })).err).toContain("Understudy is not installed in mock");
});

test("every command has help that lists its flags", async () => {
  for (const { name, flags } of COMMANDS) {
    const { code, out } = await plugin(`${name} --help`);
    expect([code, Object.keys(flags).filter((flag) => !out.includes(`--${flag}`))]).toEqual([0, []]);
    expect(out).toContain(`Usage: kubectl understudy ${name} `);
  }
});

test("the real program is plain in a pipe, does not prompt there, and finishes an edit when it closes", async () => {
  const { env, store } = await cluster();
  const start = (...args: string[]) =>
    spawn(process.execPath, ["--import", "tsx", inRepository("cmd/kubectl-understudy.ts"), ...args], { env });
  const asked = start("failover");
  const [out, err, [code]] = await Promise.all([text(asked.stdout), text(asked.stderr), once(asked, "close")]);
  expect([code, out.split(":")[0], err]).toEqual([4, "Planned move from a to b", expect.stringContaining("--yes")]);

  const unread = start("failover", "--yes", "--no-wait");
  unread.stdout.destroy();
  expect(await Promise.all([text(unread.stderr), once(unread, "close")])).toEqual(["", [0, null]]);
  expect(store.failoverplans[0]?.spec.active).toBe("b");
});

test("an empty file in KUBECONFIG is passed over", async () => {
  const { env } = await cluster();
  const KUBECONFIG = [tempFile(""), tempFile("# nothing yet\n"), env.KUBECONFIG].join(delimiter);
  expect(await plugin("status", { env: { KUBECONFIG } })).toMatchObject({ code: 0, err: "" });
});

test("a user's tokenFile and as-groups are used", async () => {
  const { url, calls } = await cluster();
  const tokenFile = join("..", basename(dirname(tempFile("from-file\n"))), "config");
  await plugin(`history --kubeconfig ${kubeconfig(url, { tokenFile, as: "jo", "as-groups": ["sre"] })}`);
  expect(calls[0]?.headers).toMatchObject({ authorization: "Bearer from-file", "impersonate-group": "sre" });
});

test("--server and --token need no kubeconfig, win over one, and the token is never shown", async () => {
  const [other, { url, calls }] = [await cluster(), await cluster()];
  const withPlugin = kubeconfig(other.url, { exec: { command: "/no/such/plugin" } });
  for (const KUBECONFIG of ["/no/such/file", withPlugin]) {
    const line = `--token s3cret -s ${url} -n dr failover --yes --to b --timeout 10ms`;
    const { code, out, err } = await plugin(line, { env: { KUBECONFIG } });
    expect([code, calls.at(-1)?.headers.authorization]).toEqual([5, "Bearer s3cret"]);
    expect(err).toContain(`--server ${url}`);
    expect(out + err).not.toMatch(/s3cret|in mock/);
  }
  expect(other.calls).toEqual([]);
  const withLogin = await plugin(`status --server ${url.replace("//", "//jo:s3cret@")}`, { env: other.env });
  expect(withLogin).toMatchObject({ code: 2, err: expect.not.stringContaining("s3cret") });
});

test("the TLS flags replace what the kubeconfig has", () => {
  const cluster = {
    server: "https://a.example",
    "certificate-authority-data": "b2xk",
    "insecure-skip-tls-verify": true,
  };
  const file = tempFile({
    clusters: [{ name: "c", cluster }],
    users: [{ name: "u", user: { "client-certificate-data": "b2xk", "client-key-data": "b2xk" } }],
  });
  const files = { "certificate-authority": "/ca", "client-certificate": "/crt", "client-key": "/key" };
  const { config } = chooseTarget(
    { kubeconfig: file, cluster: "c", user: "u", "tls-server-name": "api", ...files },
    {},
  );
  const trust = { caFile: "/ca", caData: undefined, skipTLSVerify: false, tlsServerName: "api" };
  expect(config.getCurrentCluster()).toMatchObject(trust);
  expect(config.getCurrentUser()).toMatchObject({ certFile: "/crt", certData: undefined, keyFile: "/key" });
});

test("flags may stand anywhere, in each of kubectl's forms", async () => {
  const { plugin, calls } = await cluster();
  const lines = [
    "-o json -n x history",
    "history -nx -ojson",
    "--namespace=x history --output=json",
    "stranded -n=x -o json list",
  ];
  for (const line of lines) {
    expect(await plugin(line)).toEqual({ code: 0, out: expect.stringMatching(/^\{\n +"items"/), err: "" });
    expect(calls.at(-1)?.url.pathname).toContain("/namespaces/x/");
  }
  expect((await plugin("-Ao json status")).code).toBe(0);
});

test.for([
  ["failover --yes --reason --dry-run", /--reason needs a value/],
  ["failover --yes --reason --dry-run --reason again", /--reason needs a value/],
  ["failover --yes --reason --contxt=staging", /--reason needs a value/],
  ["failover --yes --reason -n=staging", /--reason needs a value/],
  ["failover --yes --dry-run=false", /--dry-run/],
  ["status --force", /unknown option '--force'.*status --help/],
  ["status --tokn=s3cret", /^[^3]*Did you mean --token[^3]*$/],
  ["failovr --help", /Choose from: status/],
] as const)("%s is refused before any request", async ([line, message]) => {
  const { plugin, calls } = await cluster();
  expect([await plugin(line), calls]).toEqual([{ code: 2, out: "", err: expect.stringMatching(message) }, []]);
});

test("the time that a sign-in takes is not part of --request-timeout", async () => {
  const { url } = await cluster();
  const script = `setTimeout(() => console.log('{"status": {"token": "t"}}'), 3500)`;
  const file = kubeconfig(url, { exec: { command: process.execPath, args: ["-e", script] } });
  expect(await plugin(`history --request-timeout 3s --kubeconfig ${file}`)).toMatchObject({ code: 0 });
});

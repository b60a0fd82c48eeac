import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { onTestFinished } from "vitest";
import type { Resource } from "../../crds/schema/common.ts";
import type { Plan } from "../../crds/schema/plan.ts";
import { run } from "../../plugin/run.ts";
import { type Call, mockApi, reply } from "../kube/mock-api.ts";
import { lease, move, NOW, SERVING, snapshot } from "./fixtures.ts";

export function tempFile(content: object | string): string {
  const dir = mkdtempSync(join(tmpdir(), "understudy-plugin-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, "config"), typeof content === "string" ? content : JSON.stringify(content));
  return join(dir, "config");
}

export function kubeconfig(server: string, user: object = { token: "t" }, name = "mock"): string {
  return tempFile({
    "current-context": name,
    clusters: [{ name, cluster: { server } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name, namespace: "dr" } }],
  });
}

function merged(target: unknown, patch: unknown): unknown {
  if (typeof patch !== "object" || patch === null || Array.isArray(patch)) return patch;
  const result: Record<string, unknown> = { ...(target as object) };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}

/** As an operator that makes any move at once. */
export function obey(plan: Plan): void {
  const { active, epoch, reason, presumeLost } = plan.spec;
  const kind = presumeLost ? "forced" : "planned";
  const made = move(["Check", "Fence", "Promote", "Protect"], {
    epoch,
    kind,
    reason,
    from: plan.status?.active,
    to: active,
  });
  const past = { ...made, writePause: "2s", outcome: "completed" as const, endTime: NOW };
  const history = [past, ...(plan.status?.history ?? [])];
  plan.status = { ...plan.status, active, epoch, history, move: undefined, conditions: SERVING };
}

interface Options {
  /** What is typed at a prompt. Without it there is no terminal. */
  answer?: string | (() => string);
  env?: NodeJS.ProcessEnv;
  /** Interrupts once the output matches. */
  stopAt?: RegExp;
}

/** An API server that holds a protected plan, with versions and merge patches, and the plugin aimed at it. */
export async function cluster(given: Parameters<typeof snapshot>[0] = {}) {
  const { plans, links, clusters, remotes } = snapshot(given);
  const store = { failoverplans: plans, replicationlinks: links, clusters, remotes, leases: [lease()], events: [] };
  const hooks = {
    /** Stands for the operator: called after each edit, and the edit then counts as observed. */
    onEdit: undefined as ((edited: never) => void) | undefined,
    /** A status to fail the call with. */
    refuse: (_call: Call): number | undefined => undefined,
  };
  const { url, calls } = await mockApi((call, response) => {
    response.setHeader("date", new Date(NOW).toUTCString());
    const refusal = hooks.refuse(call);
    if (refusal) return reply(response, { message: `refused with ${refusal}` }, refusal);
    const [plural, name] = call.url.pathname.replace(/^.*?\/v1\w*\/(namespaces\/[^/]+\/)?/, "").split("/");
    const items = store[plural as keyof typeof store] as Resource[];
    if (!name) return reply(response, { items });
    const index = items.findIndex(({ metadata }) => metadata?.name === name);
    const found = items[index];
    if (!found) return reply(response, { message: "not found" }, 404);
    if (call.method === "DELETE") items.splice(index, 1);
    if (call.method !== "PATCH") return reply(response, found);

    const next = structuredClone(merged(found, call.body)) as Resource;
    const { resourceVersion, generation = 0 } = found.metadata;
    if (next.metadata.resourceVersion !== resourceVersion) return reply(response, { message: "conflict" }, 409);
    next.metadata.resourceVersion = String(Number(resourceVersion) + 1);
    if (Object.hasOwn(call.body as object, "spec")) next.metadata.generation = generation + 1;
    reply(response, next);
    if (call.url.searchParams.has("dryRun")) return;
    items[index] = next;
    hooks.onEdit?.(next as never);
    if (hooks.onEdit) next.status = { ...next.status, observedGeneration: next.metadata.generation };
  });
  const env = { KUBECONFIG: kubeconfig(url) };
  return {
    store,
    hooks,
    url,
    calls,
    env,
    writes: (): Call[] => calls.filter(({ method }) => method !== "GET"),
    plugin: (line: string, options: Options = {}) => plugin(line, { env, ...options }),
  };
}

export async function plugin(line: string, { answer, env = {}, stopAt }: Options = {}) {
  const result = { code: -1, out: "", err: "" };
  const stop = new AbortController();
  const write = (stream: "out" | "err", lines: string[]): void => {
    // biome-ignore lint/suspicious/noControlCharactersInRegex: only the plugin's own colours are taken out
    result[stream] += lines.map((it) => `${it.replace(/\x1b\[(0|1|3[123])m/g, "")}\n`).join("");
    if (stopAt?.test(result.out)) stop.abort();
  };
  const terminal = {
    print: (...lines: string[]) => write("out", lines),
    warn: (text: string) => write("err", [text]),
    ask: answer === undefined ? undefined : async () => (typeof answer === "string" ? answer : answer()),
    closed: () => false,
  };
  result.code = await run(line.split(" ").filter(Boolean), { terminal, env, stop: stop.signal, pollMs: 1 });
  return result;
}

export function plain(lines: string[]): string {
  return stripVTControlCharacters(lines.join("\n"));
}

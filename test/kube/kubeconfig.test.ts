import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { siteKubeconfig } from "../../kube/kubeconfig.ts";

const TOKEN = "hunter2";

function kubeconfig({ user = {}, cluster = {}, context = {}, current = "site" } = {}): string {
  return dump({
    "current-context": current,
    clusters: [{ name: "c", cluster: { server: "https://site.example.com", ...cluster } }],
    users: [{ name: "u", user: { token: TOKEN, ...user } }],
    contexts: [{ name: "site", context: { cluster: "c", user: "u", namespace: "shop", ...context } }],
  });
}

test.each(["\n", "\r\n"])("loads inline credentials from lines that end in %j", (ending) => {
  const { config, namespace } = siteKubeconfig(kubeconfig().replaceAll("\n", ending));
  expect([config.getCurrentUser()?.token, namespace]).toEqual([TOKEN, "shop"]);
});

test.each([
  ["uses exec", kubeconfig({ user: { exec: { command: TOKEN } } })],
  ["uses auth-provider", kubeconfig({ user: { "auth-provider": { config: { tokenFile: TOKEN } } } })],
  ["uses token-file", kubeconfig({ user: { token: "", "token-file": TOKEN } })],
  ["uses tokenFile", kubeconfig({ user: { tokenFile: TOKEN } })],
  ["uses client-certificate and client-key", kubeconfig({ user: { "client-certificate": "a", "client-key": "b" } })],
  ["uses certificate-authority", kubeconfig({ cluster: { "certificate-authority": TOKEN } })],
  ["uses proxy-url", kubeconfig({ cluster: { "proxy-url": `http://u:${TOKEN}@proxy.example.com` } })],
  ["no usable current-context", kubeconfig({ current: TOKEN })],
  ["no usable current-context", kubeconfig({ context: { cluster: TOKEN } })],
  ["names no user", kubeconfig({ context: { user: TOKEN } })],
  ["does not contain a kubeconfig", kubeconfig({ cluster: { server: "" } })],
  ["does not contain a kubeconfig", `token: "${TOKEN}\n  - [`],
  ["does not contain a kubeconfig", TOKEN],
])("refusal %# says %s and does not quote the Secret", (expected, text) => {
  expect(() => siteKubeconfig(text)).toThrow(expected);
  expect(() => siteKubeconfig(text)).not.toThrow(TOKEN);
});

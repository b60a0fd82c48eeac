import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import { createAuthority } from "../pki.ts";
import { startProxy } from "../proxy.ts";
import { inRepository } from "../repository.ts";
import type { Sandbox } from "../sandbox.ts";
import { policyOf } from "./policies.ts";
import { BUCKET, startStore } from "./start.ts";

const PREFIX = "shop";

interface Example {
  metadata: { name: string };
  spec: { s3?: object };
}

/**
 * Gives a sandbox a bucket that lies in neither region, as the Cluster `archive` of the manual's example. The Secrets
 * `archive-key`, `archive-uploader` and `archive-reader` hold keys with the manual's policies.
 */
export async function addArchive(sandbox: Sandbox, topic: string) {
  const store = await startStore(mkdtempSync(join(sandbox.dir, "bucket-")));
  const authority = await createAuthority();
  const proxy = await startProxy({ upstreamPort: store.port, tls: await authority.issue(["localhost"]) });
  const text = readFileSync(inRepository("docs/examples/bucket.yaml"), "utf8");
  const examples = loadAll(text.replaceAll("orders", topic)) as Example[];
  const stop = (): Promise<void> => proxy.close().finally(store.stop);

  /** One resource of the example, with these fields added to its spec. */
  function example(name: string, spec: object = {}): Example {
    const found = examples.find(({ metadata }) => metadata.name === name);
    if (!found) throw new Error(`The example has no ${name}.`);
    return { ...found, spec: { ...found.spec, ...spec } };
  }

  const secret = (name: string, stringData: object) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name },
    stringData,
  });
  try {
    for (const [name, role] of [
      ["key", "operator"],
      ["uploader", "uploader"],
      ["reader", "reader"],
    ] as const) {
      const { username, password } = await store.client.createKey(policyOf(role, PREFIX));
      await sandbox.apply([secret(`archive-${name}`, { accessKeyId: username, secretAccessKey: password })]);
    }
    await sandbox.apply([
      secret("archive-ca", { "ca.crt": authority.caPem }),
      example("archive", {
        endpoints: [`localhost:${proxy.port}`],
        tls: { caSecretRef: { name: "archive-ca" } },
        s3: { ...example("archive").spec.s3, bucket: BUCKET },
      }),
    ]);
  } catch (error) {
    await stop();
    throw error;
  }
  const segments = async (): Promise<string[]> =>
    (await store.client.keys(`${PREFIX}/records/`)).filter((key) => key.endsWith(".seg"));
  return { description: store.description, client: store.client, example, segments, stop };
}

export type Archive = Awaited<ReturnType<typeof addArchive>>;

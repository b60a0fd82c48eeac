import { z } from "zod";
import { allOf } from "../../../common/all-of.ts";
import type { PulsarClient } from "../client.ts";
import { namespacePath, segment, tenantOf } from "../names.ts";
import type { Admin } from "./configuration.ts";

export const namesSchema = z.array(z.string());

const tenantSchema = z.object({ adminRoles: namesSchema.default([]), allowedClusters: namesSchema });
export type Tenant = z.infer<typeof tenantSchema>;

/** By role, its actions. */
const rolesSchema = z.record(z.string(), namesSchema);
export type Roles = z.infer<typeof rolesSchema>;

export const policiesSchema = z.object({
  auth_policies: z.object({ namespace_auth: rolesSchema, destination_auth: z.record(z.string(), rolesSchema) }),
  replication_clusters: namesSchema,
});
export type Policies = z.infer<typeof policiesSchema>;

export function readTenant(client: PulsarClient, tenant: string): Promise<Tenant | undefined> {
  return client.find(`tenants/${segment(tenant)}`, tenantSchema);
}

export function readPolicies(client: PulsarClient, namespace: string): Promise<Policies | undefined> {
  return client.find(namespacePath(namespace), policiesSchema);
}

export async function listNamespaces(client: PulsarClient): Promise<string[]> {
  const tenants = await client.get("tenants", namesSchema);
  const found = await allOf(client.limit, tenants, (it) => client.find(`namespaces/${segment(it)}`, namesSchema));
  return found.flatMap((names = []) => names.filter((name) => name.split("/").length === 2));
}

/** Of two that create the same thing at once, Pulsar may answer the loser with a 500. */
async function createOnce(client: PulsarClient, path: string, body: object): Promise<void> {
  await client.create(path, body).catch(async (error: unknown) => {
    if (!(await client.find(path, z.object({})))) throw error;
  });
}

/** Creates the tenant if need be. Its clusters only ever grow. */
export async function allowCluster(client: PulsarClient, name: string, cluster: string): Promise<void> {
  const path = `tenants/${segment(name)}`;
  if (!(await readTenant(client, name))) await createOnce(client, path, { adminRoles: [], allowedClusters: [cluster] });
  const { adminRoles, allowedClusters } = await client.get(path, tenantSchema);
  if (allowedClusters.includes(cluster)) return;
  await client.send({ method: "POST", path, body: { adminRoles, allowedClusters: [...allowedClusters, cluster] } });
}

/** One that it creates is replicated nowhere. One that exists is left as it is. */
export async function ensureNamespace({ client, configuration }: Admin, namespace: string): Promise<void> {
  if (await readPolicies(client, namespace)) return;
  const { clusterName } = await configuration();
  await allowCluster(client, tenantOf(namespace), clusterName);
  await createOnce(client, namespacePath(namespace), { replication_clusters: [clusterName] });
}

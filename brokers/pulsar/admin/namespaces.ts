import { z } from "zod";
import { allOf } from "../../../common/all-of.ts";
import type { PulsarClient } from "../client.ts";
import { namespacePath, segment, tenantOf } from "../names.ts";
import type { AdminApi } from "./configuration.ts";

export const namesSchema = z.array(z.string());

const tenantSchema = z.object({ adminRoles: namesSchema.default([]), allowedClusters: namesSchema });
export type Tenant = z.infer<typeof tenantSchema>;

/** Each role's actions. */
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

/** When two callers create the same thing at once, Pulsar may answer the loser with a 500, so a failure is checked. */
async function createOnce(client: PulsarClient, path: string, body: object): Promise<void> {
  await client.create(path, body).catch(async (error: unknown) => {
    if (!(await client.find(path, z.object({})))) throw error;
  });
}

/** Adds a cluster to the tenant's allowed clusters, and creates the tenant if it does not exist. */
export async function allowCluster(client: PulsarClient, name: string, cluster: string): Promise<void> {
  const path = `tenants/${segment(name)}`;
  if (!(await readTenant(client, name))) await createOnce(client, path, { adminRoles: [], allowedClusters: [cluster] });
  const { adminRoles, allowedClusters } = await client.get(path, tenantSchema);
  if (allowedClusters.includes(cluster)) return;
  await client.send({ method: "POST", path, body: { adminRoles, allowedClusters: [...allowedClusters, cluster] } });
}

/** Creates the namespace, replicated to no other cluster, unless it exists. */
export async function ensureNamespace({ client, configuration }: AdminApi, namespace: string): Promise<void> {
  if (await readPolicies(client, namespace)) return;
  const { clusterName } = await configuration();
  await allowCluster(client, tenantOf(namespace), clusterName);
  await createOnce(client, namespacePath(namespace), { replication_clusters: [clusterName] });
}

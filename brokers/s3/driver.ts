import type { Broker } from "../api/broker.ts";
import type { Driver } from "../api/driver.ts";
import type { ClusterInfo } from "../api/model/cluster-info.ts";
import type { Connection } from "../api/model/connection.ts";
import { hasCode } from "../api/model/errors.ts";
import { S3Sink } from "./copy/sink.ts";
import { S3Source } from "./copy/source.ts";
import { azureDescription, gcsDescription, s3Description } from "./description.ts";
import { TOPICS } from "./format/keys.ts";
import { S3Journal } from "./journal.ts";
import { segmentLimits } from "./location.ts";
import type { StoreApi } from "./store/api.ts";
import { azureApi } from "./store/azure/api.ts";
import { StoreClient } from "./store/client.ts";
import { conditionalWritesCheck } from "./store/conditional-writes.ts";
import { gcsApi } from "./store/gcs/api.ts";
import { s3Api } from "./store/s3/api.ts";
import { Store } from "./store/store.ts";
import { Topics } from "./topics.ts";

const CANNOT_MANAGE = {
  users: "A store's keys are made by its own administrator.",
  rights: "A key's rights are set in the store's own policies.",
};

export const s3: Driver = { ...s3Description, connect: (connection) => connect(s3Api, connection) };
export const azure: Driver = { ...azureDescription, connect: (connection) => connect(azureApi, connection) };
export const gcs: Driver = { ...gcsDescription, connect: (connection) => connect(gcsApi, connection) };

function connect(api: StoreApi, connection: Connection): Broker {
  const client = new StoreClient(api, connection);
  const store = new Store(client);
  const topics = new Topics(store);
  const limits = segmentLimits(connection);
  const checkConditionalWrites = conditionalWritesCheck(store, api.unusedEtag);
  const journals = { control: new S3Journal(store, "control"), progress: new S3Journal(store, "progress") };
  return {
    describe: () => describe(api, store, checkConditionalWrites),
    topics: (patterns) => topics.read(patterns),
    expireTopicCache: () => topics.expireCache(),
    ensureTopic: (spec) => topics.ensure(spec),
    journal: (name, scope) => (scope ? new S3Journal(store, name, scope) : journals[name]),
    tryLogin: (login) => tryLogin(api, { ...connection, login }),
    source: (refs) => new S3Source(topics, refs, limits),
    sink: (refs, options) =>
      new S3Sink({ topics, limits, checkConditionalWrites, nowMs: () => store.nowMs() }, refs, options),
    useLogin: (login) => client.useLogin(login),
    close: () => client.close(),
  };
}

async function describe(
  api: StoreApi,
  store: Store,
  checkConditionalWrites: () => Promise<void>,
): Promise<ClusterInfo> {
  await reach(store);
  const capabilities = await checkConditionalWrites().then(
    () => ["conditionalWrites"],
    (error: unknown) => {
      // A key that may not write records cannot corrupt them either, and every sink repeats this check before it
      // writes.
      if (hasCode(error, "forbidden")) return [];
      throw error;
    },
  );
  return { release: api.name, nodes: 1, capabilities, hiddenSettings: [], cannotManage: CANNOT_MANAGE };
}

async function reach(store: Store): Promise<void> {
  await store.list(TOPICS, { pageSize: 1 }).next();
}

async function tryLogin(api: StoreApi, connection: Connection): Promise<void> {
  const client = new StoreClient(api, connection);
  await reach(new Store(client)).finally(() => client.close());
}

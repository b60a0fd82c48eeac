import type { Access, Broker, ClusterInfo, Connection, Driver } from "../api/broker.ts";
import { BrokerError, hasCode } from "../api/errors.ts";
import { addressOf } from "../net/http.ts";
import { S3Sink } from "./copy/sink.ts";
import { S3Source } from "./copy/source.ts";
import { TOPICS } from "./format/keys.ts";
import { S3Journal } from "./journal.ts";
import { dialledUrls, locationOf, segmentLimits } from "./location.ts";
import { S3Client } from "./store/client.ts";
import { conditionalWritesCheck } from "./store/conditional-writes.ts";
import { Store } from "./store/store.ts";
import { Topics } from "./topics.ts";

const CANNOT_MANAGE = {
  users: "The S3 API makes no keys.",
  rights: "A key's rights are set in the store's own policies.",
};

export const s3: Driver = {
  traits: {
    log: true,
    copying: "archive",
    marksOrigin: false,
    logins: ["accessKey", "password"],
    defaultLanes: 1,
    defaultStart: "earliest",
    defaultStranded: "divert",
    minimumRetentionMs: 0,
    advisedRetentionMs: 0,
    internalTopics: [],
    writerGrants: [],
    standbySettings: (source) => source,
  },

  addresses(connection) {
    const endpoints = dialledUrls(locationOf(connection)).map((text) => ({ text, ...addressOf(text) }));
    return { endpoints, others: [] };
  },

  connect(connection: Connection): Broker {
    const client = new S3Client(connection);
    const store = new Store(client);
    const topics = new Topics(store);
    const limits = segmentLimits(connection);
    const checkConditionalWrites = conditionalWritesCheck(store);
    const journals = { control: new S3Journal(store, "control"), progress: new S3Journal(store, "progress") };
    return {
      describe: () => describe(store, checkConditionalWrites),
      topics: (patterns) => topics.read(patterns),
      ensureTopic: (spec) => topics.ensure(spec),
      journal: (name) => journals[name],
      access: accessTo(connection),
      source: (refs) => new S3Source(topics, refs, limits),
      sink: (refs, options) => new S3Sink({ topics, limits, checkConditionalWrites }, refs, options),
      useLogin: (login) => client.useLogin(login),
      close: () => client.close(),
    };
  },
};

async function describe(store: Store, checkConditionalWrites: () => Promise<void>): Promise<ClusterInfo> {
  await reach(store);
  const capabilities = await checkConditionalWrites().then(
    () => ["conditionalWrites"],
    (error: unknown) => {
      // A key that may not write records cannot corrupt them either, and every uploader checks for itself.
      if (hasCode(error, "forbidden")) return [];
      throw error;
    },
  );
  return { release: "S3 API", nodes: 1, capabilities, hiddenSettings: [], cannotManage: CANNOT_MANAGE };
}

async function reach(store: Store): Promise<void> {
  await store.list(TOPICS, { pageSize: 1 }).next();
}

function accessTo(connection: Connection): Access {
  const refuse = (why: string): Promise<never> => Promise.reject(new BrokerError("refused", why));
  return {
    list: async () => ({ users: [], grants: [], unlistedUsers: true }),
    set: async (grants) => (grants.length > 0 ? refuse(CANNOT_MANAGE.rights) : undefined),
    putUser: () => refuse(CANNOT_MANAGE.users),
    deleteUser: () => refuse(CANNOT_MANAGE.users),
    async tryLogin(login) {
      const client = new S3Client({ ...connection, login });
      await reach(new Store(client)).finally(() => client.close());
    },
  };
}

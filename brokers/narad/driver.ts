import { z } from "zod";
import { unique } from "../../common/collections.ts";
import type { Broker } from "../api/broker.ts";
import type { Driver } from "../api/driver.ts";
import { journalTopic } from "../api/journal.ts";
import type { ClusterInfo } from "../api/model/cluster-info.ts";
import type { Connection } from "../api/model/connection.ts";
import { BrokerError, hasCode } from "../api/model/errors.ts";
import { NaradAccess, tryLogin } from "./access.ts";
import { NaradClient } from "./client.ts";
import { probeBatchLimit } from "./copy/batch.ts";
import { NaradSink } from "./copy/sink.ts";
import { NaradSource } from "./copy/source.ts";
import { naradDescription } from "./description.ts";
import { NaradJournal } from "./journal.ts";
import { TopicReader } from "./topic-reader.ts";
import { deleteTopic, ensureTopic, type NaradTopic, OwnerDown, readTopic } from "./topics.ts";

const membersSchema = z.object({ members: z.array(z.unknown()) });

export const narad: Driver = {
  ...naradDescription,

  connect(connection: Connection): Broker {
    const client = new NaradClient(connection);
    const journals = { control: new NaradJournal(client, "control"), progress: new NaradJournal(client, "progress") };
    const reader = new TopicReader(client);
    const access = new NaradAccess(client);
    let described: ClusterInfo | undefined;
    return {
      describe: async () => {
        described = await describe(client, described);
        return described;
      },
      topics: (patterns) => reader.read(patterns),
      ensureTopic: (spec) => ensureTopic(client, spec),
      deleteTopic: (name, id) => deleteTopic(client, name, id),
      journal: (name, scope) => (scope ? new NaradJournal(client, name, scope) : journals[name]),
      access,
      users: access,
      tryLogin: (login) => tryLogin(client, login),
      source: (topics) => new NaradSource(client, topics),
      sink: (topics, options) => new NaradSink(client, topics, options),
      useLogin: (login) => {
        client.login = login;
      },
      close: () => client.close(),
    };
  },
};

/**
 * Narad's release is inferred from how the progress journal's topic behaves, so it is unknown until that topic exists.
 * While a node of that topic is down, the release stays what it was `before`.
 */
async function describe(client: NaradClient, before: ClusterInfo | undefined): Promise<ClusterInfo> {
  const anonymous = await client.expect({ method: "GET", path: "/v1/topics?limit=1", login: null }, 200, 401, 404);
  if (anonymous.status === 404) throw notNarad();
  if (anonymous.status === 200) {
    throw new BrokerError(
      "nodeInsecure",
      "Narad has security off, so nobody can be fenced. Set NARAD_SECURITY_ENABLED=true.",
    );
  }
  const { members } = await client.get("/v1/cluster/members", membersSchema).catch((error: unknown) => {
    throw hasCode(error, "topicMissing") ? notNarad() : error;
  });
  const name = journalTopic("progress");
  const topic = await readIfDescribable(client, name);
  const control = members.length > 1 ? await readIfDescribable(client, journalTopic("control")) : undefined;
  const indispensableNode = control ? soleOwnerOf(control) : before?.indispensableNode;
  if (!topic && before) return { ...before, nodes: members.length, indispensableNode };
  const batchLimit = topic ? await probeBatchLimit(client, name) : 1;
  const releases = { 1000: "3.2 or later", 100: "3.1", 1: topic?.revealsSchema ? "2.2 to 3.0" : "2.0 or 2.1" };
  const capabilities = { readableSchemas: topic?.revealsSchema, batchProduce: batchLimit > 1, zstd: batchLimit > 100 };
  return {
    release: topic ? `Narad ${releases[batchLimit]}` : "Narad",
    nodes: members.length,
    capabilities: Object.entries(capabilities).flatMap(([capability, present]) => (present ? [capability] : [])),
    hiddenSettings: topic?.revealsSchema ? [] : ["schema"],
    indispensableNode,
  };
}

function readIfDescribable(client: NaradClient, name: string): Promise<NaradTopic | undefined> {
  return readTopic(client, { name }).catch((error: unknown) => {
    if (hasCode(error, "topicMissing") || error instanceof OwnerDown) return undefined;
    throw error;
  });
}

/** Narad balances partitions by their number alone, and has no way to place one. */
function soleOwnerOf({ name, bounds }: NaradTopic): string | undefined {
  const [owner, ...others] = unique(bounds.map((it) => it.owner));
  if (others.length > 0) return undefined;
  return `${owner} has every partition of ${name}. To spread them, decommission it, and cancel that a minute after they have left.`;
}

function notNarad(): BrokerError {
  return new BrokerError(
    "unavailable",
    "The endpoint answers, but not with Narad's API. Give its base URL, without /v1.",
  );
}

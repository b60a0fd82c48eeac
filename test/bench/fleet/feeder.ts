import { setTimeout as sleep } from "node:timers/promises";
import { entryValue, type Journal } from "../../../brokers/api/journal.ts";
import { connect } from "../../../brokers/drivers.ts";
import { getOrCreate } from "../../../common/collections.ts";
import { type AccessFile, accessFileSchema } from "../../../pod-contract/access-file.ts";
import { isSealed } from "../../../pod-contract/link-phase.ts";
import {
  type LinkRecord,
  linkRecordKey,
  linkRecordSchema,
  partitionsOf,
  topicIdsOf,
} from "../../../pod-contract/link-record.ts";
import { ownScope } from "../../../pod-contract/own-journal.ts";
import { progressEntry, type Snapshot } from "../../../pod-contract/progress.ts";
import { SigningKey } from "../../../pod-contract/signing.ts";
import { PAIRS, type Stage, siteOf } from "./stage.ts";

const HEARTBEAT_MS = 2000;
const SECRETS_EVERY_BEATS = 3;

/** What a pod reports of an idle link. */
function snapshotOf({ flow }: LinkRecord, { source, target }: AccessFile): Snapshot {
  const cursor = { next: 0, copied: 0, dropped: 0, skipped: 0, standby: { checked: 0, unreplicated: [], expired: 0 } };
  const partitions = flow.topics.flatMap((topic) =>
    partitionsOf(topic).map((id) => [id, { ...cursor, topicIds: topicIdsOf(topic) }]),
  );
  return {
    flow: flow.id,
    ordinal: 0,
    user: target.login.username,
    sourceUser: source.login.username,
    partitions: Object.fromEntries(partitions),
    recoveries: {},
    measures: { lagRecords: 0, lagSeconds: 0, produceRate: 0, backlog: { records: 0, nodes: 1 } },
    positionSync: { ok: true, groups: 1 },
  };
}

/** Plays every link's pod: a signed entry each 2 s, spread over that time, whether or not its source answers. */
export function feedProgress(stage: Stage): () => Promise<void> {
  let stopped = false;

  async function feed(source: (typeof PAIRS)[number][0], target: (typeof PAIRS)[number][1]): Promise<void> {
    const { endpoints, admin } = stage.clusters[target].kafka;
    const broker = connect({ driver: "kafka", endpoints: endpoints.direct, tls: { disabled: true }, login: admin });
    const pods = new Map<string, { access: AccessFile; key: SigningKey }>();
    const journals = new Map<string, Journal>();
    for (let beat = 0; !stopped; beat++) {
      const beganMs = performance.now();
      for (const { metadata, data } of beat % SECRETS_EVERY_BEATS === 0
        ? await stage.list("Secret", siteOf(source))
        : []) {
        if (pods.has(metadata.name)) continue;
        const access = accessFileSchema.parse(JSON.parse(atob(data?.["access.json"] ?? "")));
        pods.set(metadata.name, { access, key: new SigningKey(access.signingKey) });
      }
      const control = pods.size > 0 ? await broker.journal("control").read() : undefined;
      const writes = [...pods.values()].map(async ({ access, key }, index) => {
        const record = entryValue(control?.get(linkRecordKey(access.link)), linkRecordSchema);
        if (!record || isSealed(record)) return;
        await sleep((0.9 * HEARTBEAT_MS * index) / pods.size);
        const entry = progressEntry(access.link, snapshotOf(record, access), record.flow.id * 2 ** 32 + beat);
        const journal = getOrCreate(journals, access.link, () =>
          broker.journal("progress", ownScope(access.link, record)),
        );
        await journal.put(key.sign(entry));
      });
      await Promise.allSettled(writes);
      await sleep(Math.max(0, beganMs + HEARTBEAT_MS - performance.now()));
    }
    await broker.close();
  }

  const ended = Promise.all(PAIRS.map(([source, target]) => feed(source, target)));
  return async () => {
    stopped = true;
    await ended;
  };
}

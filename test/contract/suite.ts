import { afterAll, describe, test } from "vitest";
import type { Traits } from "../../brokers/api/traits.ts";
import { driverNamed } from "../../brokers/drivers.ts";
import { getOrCreate } from "../../common/collections.ts";
import { waitTogether } from "../support/concurrent.ts";
import { accessClauses, userClauses } from "./access.ts";
import { childClauses } from "./children.ts";
import { copyingClauses, payloadClauses } from "./copying.ts";
import { entryClauses } from "./entries.ts";
import type { Clause, Harness, Role, Subject } from "./harness.ts";
import { journalClauses } from "./journals.ts";
import { nativeClauses } from "./native.ts";
import { positionClauses } from "./positions.ts";
import { topicClauses, topicIdClauses } from "./topics.ts";

interface Part {
  clauses(clause: Clause): void;
  /** Omitted: every driver. */
  appliesTo?(traits: Traits): boolean;
  /** One at a time: stand-ins share this thread, and megabytes of parsing would make the others' calls time out. */
  heavy?: true;
}

const hasPods = ({ usesReplicatorPods }: Traits): boolean => usesReplicatorPods;

/** The slowest first. */
const PARTS: Part[] = [
  { clauses: positionClauses, appliesTo: hasPods },
  { clauses: nativeClauses, appliesTo: ({ hasNativeReplication }) => hasNativeReplication },
  { clauses: childClauses, appliesTo: ({ format }) => format === "queueRecords" },
  { clauses: journalClauses },
  { clauses: topicClauses },
  { clauses: topicIdClauses, appliesTo: hasPods },
  { clauses: userClauses, appliesTo: ({ logins }) => logins.includes("password") },
  { clauses: accessClauses },
  { clauses: copyingClauses, appliesTo: hasPods },
  { clauses: payloadClauses, appliesTo: hasPods, heavy: true },
  { clauses: entryClauses, heavy: true },
];

/** Declares, for each harness, the tests that its driver's traits call for. */
export function holdToContract(harnesses: Harness[], mostAtOnce = 16): void {
  waitTogether(mostAtOnce);
  const subjects = new Map<string, Promise<Subject>>();
  afterAll(() => Promise.all([...subjects.values()].map((subject) => subject.then(close))));

  function subjectFor(harness: Harness, role: Role): Promise<Subject> {
    return getOrCreate(subjects, `${harness.name} ${role}`, async () => {
      const cluster = await harness.start(role);
      const connect = cluster.connect ?? driverNamed(harness.driver).connect;
      const standby = (): Promise<Subject> => subjectFor(harness, "standby");
      return { harness, cluster, connect, broker: connect(cluster.connection), standby };
    });
  }

  function declare(harness: Harness, parts: Part[]): void {
    const { traits } = driverNamed(harness.driver);
    const clause: Clause = (name, body, role = "main") =>
      test(name, async (context) => {
        const reason = await harness.unavailable?.();
        if (reason) context.skip(reason);
        await body(await subjectFor(harness, role));
      });
    for (const { clauses, appliesTo } of parts) if (appliesTo?.(traits) ?? true) clauses(clause);
  }

  const [light, heavy] = [PARTS.filter((it) => !it.heavy), PARTS.filter((it) => it.heavy)];
  for (const harness of harnesses) describe.concurrent(harness.name, () => declare(harness, light));
  for (const harness of harnesses) describe(harness.name, () => declare(harness, heavy));
}

async function close({ broker, cluster }: Subject): Promise<void> {
  await broker.close();
  await cluster.stop();
}

import { TOPIC } from "../model/cluster.ts";
import type { Stored } from "../model/partition.ts";
import type { Checker } from "./broken.ts";

const joinOf = ({ writer }: Stored): number => Number(writer?.split("/")[1]);

/** A limit of the design: a flow knows its own copies and those of the flow before, and no older ones. */
function isTwoFlowsOlder(copy: Stored, than: Stored): boolean {
  return joinOf(copy) <= joinOf(than) - 2;
}

/** No copier moves a position past the last copy of a record that no consumer has had. A log holds each record once. */
export const nothingIsSkipped: Checker = (world, broken) => {
  const { ledger } = world.application;
  /** A limit of the design: a direction's flows share a user, so a later one lets an earlier one's zombie in again. */
  const haunted = new Set<number>();
  /** Another: the copy of a record that expired on the serving side is kept only until the link next reverses. By flow. */
  const expiredUnder = new Map<number, number>();

  return (event) => {
    if (event.is === "expired" && event.on.open) {
      for (const { id } of event.records) expiredUnder.set(id, event.on.linkRecord?.flow.id ?? 0);
    } else if (event.is === "positioned") {
      const { by, on, partition } = event;
      for (let offset = Math.max(event.from, partition.bounds.oldest); offset < partition.position; offset++) {
        const { id } = partition.records[offset] as Stored;
        if (world.kind === "queue" && by.flow > (expiredUnder.get(id) ?? by.flow)) continue;
        // Nor is a zombie's late duplicate kept, once the original and the first copy have both expired.
        if (expiredUnder.has(id) && partition.records.findIndex((it) => it.id === id) < partition.bounds.oldest)
          continue;
        if (!ledger[id]?.consumed && partition.lastOffsetOf(id) < partition.position)
          broken(`${by.name} moved ${partition.id} on ${on.name} past record ${id}, which no consumer has had.`);
      }
    } else if (world.kind === "log" && (event.is === "copied" || event.is === "recovered")) {
      const { by, on, partition, records } = event;
      if (!partition.id.startsWith(`${TOPIC}/`)) return;
      const isOutdated = by.zombie && by.flow < (on.linkRecord?.flow.id ?? 0);
      for (const record of records) {
        if (isOutdated) haunted.add(record.id);
        const first = partition.records.find(({ id }) => id === record.id) as Stored;
        if (first === record || haunted.has(record.id)) continue;
        const others = world.otherThan(on.name).partition(partition.id)?.records ?? [];
        if (![first, ...others].some((it) => it.id === record.id && isTwoFlowsOlder(it, record)))
          broken(`${by.name} stored record ${record.id} on ${on.name} a second time.`);
      }
    }
  };
};

import { z } from "zod";
import { offsetSchema } from "./offsets.ts";

/**
 * A partition's log gets a higher version whenever another node takes it over. That node may lack the log's last
 * records, and other records then take their offsets. A mark says that the log had reached `offset` in `version`.
 */
export const logMarkSchema = z.object({ version: z.int(), offset: offsetSchema });
export type LogMark = z.infer<typeof logMarkSchema>;

export interface VersionEnd extends LogMark {
  /** The version that the log is really in just below `offset`. It has none after this one, up to `version`. */
  lastPresent?: number;
}

export interface LogVersions {
  current: number;
  /** Where the last few versions end in the log as it is now, newest first. No earlier version ends any later. */
  ended: VersionEnd[];
}

/**
 * Where the first of the versions began that were read from the log and that it no longer has. `starts` are where they
 * began when they were read. The node that took over may have had unacknowledged records of an earlier version at those
 * offsets, so the two logs can part well before that earlier version ends.
 */
export function firstMissingVersion(starts: LogMark[], { ended }: Pick<LogVersions, "ended">): number | undefined {
  const isMissing = (start: LogMark): boolean =>
    ended.some(({ version, lastPresent = version }) => lastPresent < start.version && start.version <= version);
  return starts.find(isMissing)?.offset;
}

/**
 * The version of the record at `offset`, or the current one at the log's end. It is -1, which says nothing of the log,
 * if the record may be older than every version whose end is known.
 */
export function versionAt(offset: number, { current, ended }: LogVersions): number {
  const holding = ended.findLast((end) => end.offset > offset);
  if (!holding) return current;
  const version = holding.lastPresent ?? holding.version;
  return holding === ended.at(-1) && version > 0 ? -1 : version;
}

/** The offset from which the log has lost what it had at `mark`. Undefined if it is not known to have lost anything. */
export function cutBelow(mark: LogMark, { ended }: Pick<LogVersions, "ended">): number | undefined {
  // A broker that puts no version in its batches gives -1, which says nothing of the log.
  if (mark.version < 0) return undefined;
  const end = ended.findLast(({ version }) => version >= mark.version)?.offset;
  return end !== undefined && end < mark.offset ? end : undefined;
}

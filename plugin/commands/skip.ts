import { type Link, type LinkSpec, MAX_SKIPS } from "../../crds/schema/link.ts";
import type { LinkStatus } from "../../crds/schema/link-status.ts";
import { command } from "../cli/command.ts";
import { Failure } from "../cli/exit.ts";
import { DRY_RUN, NO_WAIT, TIMEOUT, timeoutOf, YES } from "../cli/flags.ts";
import { confirm } from "../cli/host.ts";
import { paint } from "../cli/terminal.ts";
import { edit, manifestLines } from "../cluster/edit.ts";
import { find } from "../cluster/observe.ts";
import { connect } from "../cluster/session.ts";
import { until } from "../cluster/wait.ts";
import { isObserved } from "../model/resources.ts";

type RecordAddress = NonNullable<LinkSpec["skip"]>[number];
type Blocked = NonNullable<LinkStatus["blocked"]>[number];

export const skip = command({
  name: "skip",
  argument: "LINK",
  summary: "Give up a record that the standby refuses, so that its partition goes on",
  details: ["The record is lost to the standby. Only a record that the link reports as blocked can be skipped."],
  flags: {
    record: { type: "string", value: "TOPIC/PARTITION/OFFSET", help: "Which record, when several are blocked" },
    ...DRY_RUN,
    ...YES,
    ...NO_WAIT,
    ...TIMEOUT,
  },
  async run(given, flags, host) {
    const timeoutMs = timeoutOf(flags);
    const session = await connect(flags, host);
    const { print } = host.terminal;
    const link = await find(session, "ReplicationLink", given);
    const record = blockedRecord(link, flags.record);
    const id = idOf(record);
    const isBlocked = ({ status }: Link): boolean => status?.blocked?.some((it) => idOf(it) === id) ?? false;
    const dryRun = flags["dry-run"];
    print(`${id} is blocked: ${record.reason}`, paint("warn", "If it is skipped, the standby never gets it."));
    await confirm(host, flags.yes || dryRun, "Give it up?", "skip");

    const spec = { skip: withSkip(link, record) };
    const edited = await edit(session, "ReplicationLink", link, { spec }, { dryRun, stillRight: isBlocked });
    const lead = dryRun ? "Dry run: nothing was changed. The edit would be:" : "The link is edited:";
    print(lead, ...manifestLines(spec));
    if (dryRun || flags["no-wait"]) return "ok";
    const limit = { timeoutMs, otherwise: `${id} is skipped when the replicator next tries it.` };
    await until(session, "ReplicationLink", edited, limit, (now) => isObserved(now) && !isBlocked(now));
    print(`${id} is no longer blocked.`);
    return "ok";
  },
});

function idOf({ topic, partition, offset }: RecordAddress): string {
  return `${topic}/${partition}/${offset}`;
}

function blockedRecord({ metadata, status }: Link, wanted: string | undefined): Blocked {
  const blocked = status?.blocked ?? [];
  const [record, ...more] = blocked.filter((it) => wanted === undefined || idOf(it) === wanted);
  const choice = blocked.map((it) => `--record ${idOf(it)}`).join(" or ");
  if (blocked.length === 0) throw new Failure("refused", `No record is blocked on ReplicationLink ${metadata.name}.`);
  if (!record) throw new Failure("refused", `${wanted} is not blocked, so it cannot be skipped. Pass ${choice}.`);
  if (more.length > 0) throw new Failure("usage", `Several records are blocked. Pass ${choice}.`);
  return record;
}

/** `spec.skip` with one more record. A full list drops its oldest entry, which the link has long since passed. */
function withSkip({ spec }: Link, { topic, partition, offset }: RecordAddress): RecordAddress[] {
  const address = { topic, partition, offset };
  return [...(spec.skip ?? []).filter((it) => idOf(it) !== idOf(address)), address].slice(-MAX_SKIPS);
}

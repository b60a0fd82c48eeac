import { isStreamsInternalTopic } from "../../common/streams-topics.ts";
import { counted, listed, printable } from "../../common/text.ts";
import type { DivertedOrder, DivertedStatus } from "../../crds/schema/diverted.ts";
import type { Link } from "../../crds/schema/link.ts";
import { type Command, command } from "../cli/command.ts";
import { Failure } from "../cli/exit.ts";
import { ALL_NAMESPACES, DRY_RUN, NO_WAIT, outputOf, TIMEOUT, timeoutOf, YES } from "../cli/flags.ts";
import { confirm } from "../cli/host.ts";
import { paint, table } from "../cli/terminal.ts";
import { edit, manifestLines } from "../cluster/edit.ts";
import { listAll, whereOf } from "../cluster/observe.ts";
import { commandLine, connect, type Session } from "../cluster/session.ts";
import { until } from "../cluster/wait.ts";
import { hasReason, isObserved, pick } from "../model/resources.ts";

type Action = DivertedOrder["action"];
/** A topic's diverted records have an id only while they can be delivered or discarded. An order names that id. */
type Actionable = DivertedStatus & { id: string };

const list = command({
  name: "stranded list",
  argument: "LINK",
  summary: "List the stranded records that were diverted, and wait for a person",
  details: [
    "Read the diverted records with any consumer, as a user who may read the topic that they came from.",
    "Then run kubectl understudy stranded deliver, or kubectl understudy stranded discard.",
  ],
  flags: { output: { type: "string", short: "o", value: "json", help: "Print JSON, for programs" }, ...ALL_NAMESPACES },
  async run(name, flags, host) {
    const format = outputOf(flags.output, ["json"]);
    const everywhere = flags["all-namespaces"] ?? false;
    const session = await connect(flags, host);
    const all = await listAll(session, "ReplicationLink", everywhere);
    const links = name === undefined ? all : [pick("ReplicationLink", all, name, whereOf(session, everywhere))];
    const items = links.flatMap(({ metadata: { namespace, name: link }, status }) =>
      (status?.diverted ?? []).map((it) => ({ namespace, link, ...it })),
    );
    const { print } = host.terminal;
    if (format === "json") {
      print(JSON.stringify({ items }, undefined, 2));
      return "ok";
    }
    const rows = items.map(({ namespace, link, topic, records, state, cluster, heldIn }) =>
      [everywhere ? `${namespace}/${link}` : link, topic, String(records ?? "unknown"), state, cluster, heldIn].map(
        (cell) => printable(cell),
      ),
    );
    if (rows.length === 0) print("No diverted records are waiting.");
    else print(...table([["LINK", "TOPIC", "RECORDS", "STATE", "CLUSTER", "HELD-IN"], ...rows]));
    const sums = links.flatMap(figuresOf);
    if (sums.length > 0) print("", ...sums);
    return "ok";
  },
});

/** What has become of all that a link has stranded so far. */
function figuresOf({ metadata, status }: Link): string[] {
  const { records, overtaken = [] } = status ?? {};
  if (!records?.stranded) return [];
  const { stranded, recovered, delivered = recovered, diverted = 0, lost = 0, waiting, alreadyConsumed } = records;
  const consumed = alreadyConsumed > 0 ? `, ${alreadyConsumed} already consumed` : "";
  return [
    `Link ${metadata.name}: ${stranded} stranded so far: ${delivered} delivered, ${diverted} diverted, ${lost} lost, ${waiting} waiting${consumed}.`,
    ...overtaken.map(({ cluster, topic, partition, offset }) =>
      printable(`  ${topic}/${partition}/${offset} on ${cluster} landed just after a newer record of its key.`),
    ),
  ];
}

const WORDS: Record<Action, { summary: string; effect: string; question: string; done: string }> = {
  deliver: {
    summary: "Append diverted records to their own topic, after the newer ones",
    effect: "Consumers will read them after newer records of the same keys.",
    question: "Deliver them?",
    done: "Delivered",
  },
  discard: {
    summary: "Give up diverted records, and delete the topic that keeps them",
    effect:
      "This cannot be undone. The cluster that stranded them keeps them in their own topics. A planned move back waits for any group that would end on one of them, but a group that later replays the topic there reads them until they expire.",
    question: "Discard them?",
    done: "Discarded",
  },
};

function order(action: Action): Command {
  const { summary, effect, question, done } = WORDS[action];
  return command({
    name: `stranded ${action}`,
    argument: "LINK",
    summary,
    details: [effect, "Only the records that are shown are affected, and never any that are diverted later."],
    flags: {
      topic: { type: "string", multiple: true, value: "NAME", help: "Only this topic's records. May be repeated" },
      ...DRY_RUN,
      ...YES,
      ...NO_WAIT,
      ...TIMEOUT,
    },
    async run(name, flags, host) {
      const timeoutMs = timeoutOf(flags);
      const session = await connect(flags, host);
      const { print } = host.terminal;
      const link = await linkToDealWith(session, name);
      const chosen = choose(link, action, flags.topic ?? []);
      const left = (link.status?.diverted ?? []).filter(({ topic }) => !chosen.some((it) => it.topic === topic));
      print(...chosen.map((it) => describe(it, action)), paint("warn", effect));
      if (left.length > 0) print(printable(`Left as they are: ${listed(left.map(({ topic }) => topic))}.`));
      const dryRun = flags["dry-run"];
      await confirm(host, flags.yes || dryRun, question, action);

      const isListed = (now: Link, id: string): boolean => now.status?.diverted?.some((it) => it.id === id) ?? false;
      const earlier = link.spec.diverted?.filter(({ id }) => isListed(link, id) && !chosen.some((it) => it.id === id));
      const spec = { diverted: [...(earlier ?? []), ...chosen.map(({ id }) => ({ id, action }))] };
      const stillRight = (now: Link): boolean => chosen.every(({ id }) => isListed(now, id));
      const edited = await edit(session, "ReplicationLink", link, { spec }, { dryRun, stillRight });
      print(
        dryRun ? "Dry run: nothing was changed. The edit would be:" : "The link is edited:",
        ...manifestLines(spec),
      );
      if (dryRun || flags["no-wait"]) return "ok";
      const otherwise = `The operator goes on with it. See ${commandLine(session, "stranded list")}.`;
      await until(session, "ReplicationLink", edited, { timeoutMs, otherwise }, (now) => isDealtWith(now, chosen));
      print(printable(`${done} the diverted records of ${listed(chosen.map(({ topic }) => topic))}.`));
      return "ok";
    },
  });
}

async function linkToDealWith(session: Session, name: string | undefined): Promise<Link> {
  const all = await listAll(session, "ReplicationLink");
  const withRecords = all.filter(({ status }) => status?.diverted?.length);
  if (name === undefined && all.length > 0 && withRecords.length === 0)
    throw new Failure("refused", `No diverted records are waiting ${whereOf(session)}.`);
  return pick("ReplicationLink", name === undefined ? withRecords : all, name, whereOf(session));
}

function choose({ metadata, status }: Link, action: Action, named: string[]): Actionable[] {
  const all = status?.diverted ?? [];
  if (all.length === 0) throw new Failure("refused", `ReplicationLink ${metadata.name} has no diverted records.`);
  const isNamed = (it: DivertedStatus, name: string): boolean => it.topic === name || it.heldIn === name;
  const unknown = named.find((name) => !all.some((it) => isNamed(it, name)));
  if (unknown !== undefined) {
    const topics = listed(all.map(({ topic }) => topic));
    throw new Failure("refused", `${unknown} has no diverted records. These have: ${topics}.`);
  }
  const wanted = all.filter((it) =>
    named.length > 0
      ? named.some((name) => isNamed(it, name))
      : action === "discard" || !isStreamsInternalTopic(it.topic),
  );
  if (wanted.length === 0) {
    const why = "Only Kafka Streams' own topics have diverted records, and delivering those would alter its state.";
    throw new Failure("refused", `${why} Discard them, or name each with --topic.`);
  }
  const actionable = wanted.filter((it): it is Actionable => it.id !== undefined);
  const busy = wanted.find(({ id }) => id === undefined);
  if (busy && (named.length > 0 || actionable.length === 0)) {
    const why =
      busy.state === "held" ? "both clusters must answer first" : `the link is still ${busy.state} that topic`;
    const refusal = `The diverted records of ${busy.topic} cannot be dealt with now: ${why}. Try again when kubectl understudy stranded lists them as held.`;
    throw new Failure("refused", refusal);
  }
  return actionable;
}

function describe({ topic, records, heldIn, cluster, compacted }: Actionable, action: Action): string {
  const replaces = compacted && action === "deliver" ? " It is compacted, so they become their keys' values." : "";
  const amount = records === undefined ? "an unknown number of records" : counted(records, "record");
  return printable(`${topic}: ${amount} in ${heldIn} on ${cluster}.${replaces}`);
}

/** Whether the operator has delivered or discarded all of `chosen`. Throws once it is plain that it will not. */
function isDealtWith(now: Link, chosen: Actionable[]): boolean {
  if (!isObserved(now)) return false;
  const refusal = now.status?.conditions?.find((it) => hasReason(it, "CannotDeliver"));
  if (refusal) throw new Failure("unhealthy", refusal.message);
  const remaining = (now.status?.diverted ?? []).filter(({ topic }) => chosen.some((it) => it.topic === topic));
  const changed = remaining.find(({ id }) => id !== undefined && !chosen.some((it) => it.id === id));
  if (changed)
    throw new Failure("unhealthy", `The diverted records of ${changed.topic} changed meanwhile. List them again.`);
  return remaining.length === 0;
}

export const strandedCommands: Command[] = [
  list,
  order("deliver"),
  order("discard"),
  { ...list, name: "stranded", summary: "The same as stranded list" },
];

import { formatDuration } from "../../common/duration.ts";
import { counted, listed } from "../../common/text.ts";
import type { Position, PositionRow, TopicRow } from "../../crds/schema/topic-report.ts";
import { paint, table } from "../cli/terminal.ts";
import type { LinkTopics } from "../model/link-topics.ts";

export function renderTopics(report: LinkTopics): string[] {
  const {
    namespace,
    name,
    time,
    topics = [],
    positions = [],
    moreTopics = 0,
    morePositions = 0,
    unknown = [],
  } = report;
  const more = (count: number, noun: string, flags: string): string[] =>
    count > 0 ? [`  There was no room for ${counted(count, `more ${noun}`)}. Choose some with ${flags}.`] : [];
  const topicTable = table(
    [["TOPIC", "FROM", "LAG", "LAG-SECONDS", "AT RISK", "PROBLEM"], ...topics.map(topicCells)],
    "  ",
  );
  const header = ["GROUP", "TOPIC", "UNREAD", "UNREAD ON STANDBY", "OFFSETS", "OFFSETS ON STANDBY", "PROBLEM"];
  return [
    "",
    paint("strong", `Topics of ReplicationLink ${namespace}/${name}${time ? ` at ${time}` : ""}, worst first`),
    ...(topics.length > 0 ? topicTable : unknown.length > 0 ? [] : ["  None."]),
    ...more(moreTopics, "topic", "--topic"),
    ...(positions.length > 0 ? ["", ...table([header, ...positions.map(positionCells)], "  ")] : []),
    ...more(morePositions, "position", "--topic or --group"),
    ...unknown.map((text) => `  ${paint("warn", "Not known:")} ${text}`),
  ];
}

function topicCells({ topic, from, lagRecords, lagSeconds, stranded, problem }: TopicRow): string[] {
  const age = lagRecords && lagSeconds !== undefined ? ` (${formatDuration(lagSeconds * 1000)})` : "";
  const atRisk = lagRecords === undefined ? paint("warn", "unknown") : counted(lagRecords, "record") + age;
  const plus = stranded ? `, plus ${stranded} stranded` : "";
  return [
    topic,
    from,
    `${lagRecords ?? "?"}`,
    `${lagSeconds ?? "?"}`,
    atRisk + plus,
    problem ? paint("bad", problem) : "",
  ];
}

function positionCells({ group, topic, source, target, problem }: PositionRow): string[] {
  const offsets = (it: Position): string =>
    it.offsets
      ? listed(
          it.offsets.map((at) => (at < 0 ? "none" : `${at}`)),
          3,
        )
      : "-";
  const unread = [source, target].map((it) => `${it.unread ?? "?"}`);
  return [group, topic, ...unread, offsets(source), offsets(target), problem ? paint("bad", problem) : ""];
}

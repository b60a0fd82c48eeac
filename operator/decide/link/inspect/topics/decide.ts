import { fitting } from "../../../../../common/fitting.ts";
import { timeOf } from "../../../../../common/time.ts";
import {
  TOPIC_REPORT_ANNOTATION,
  type TopicReport,
  type TopicReportRequest,
  topicReportRequestSchema,
} from "../../../../../crds/schema/topic-report.ts";
import { assessLink } from "../../assess.ts";
import type { PairedLink } from "../../model/input.ts";
import { modeOf } from "../../modes/modes.ts";
import { type Inspection, requestIn } from "../request.ts";
import { byRisk, topicRows } from "./lag-rows.ts";
import { byUnread, positionRows } from "./position-rows.ts";

/**
 * A large broker's topics and groups are polled only every 12 s, and old ends would understate the lag. So the monitors
 * are asked to look at once, and are given this long. A time in a status is rounded down to the second.
 */
const LOOK_MS = { least: 2000, most: 10_000 };
/** The plugin removes its request as soon as it has the answer. This is for one that was killed first. */
const KEPT_MS = 30_000;
/** Both lists together stay far below what the API server stores of one object. */
const ROOM_BYTES = { topics: 300_000, positions: 400_000 };

/** Answers `kubectl understudy status --topics`, once for each request. */
export function decideTopicReport(input: PairedLink, directions: readonly PairedLink[]): Inspection<TopicReport> {
  const { link, pair, now } = input;
  const request = requestIn(link, TOPIC_REPORT_ANNOTATION, topicReportRequestSchema);
  if (!request) return { status: undefined };
  const before = link.status?.topicReport?.request === request.id ? link.status.topicReport : undefined;
  const asked = { request: request.id, askedTime: before?.askedTime ?? timeOf(now.ms) };
  if (before?.time)
    return { status: now.ms - Date.parse(before.time) < KEPT_MS ? before : { ...asked, time: before.time } };

  const answered = { ...asked, time: timeOf(now.ms) };
  if (!request.asked)
    return { status: { ...answered, unknown: [`The annotation ${TOPIC_REPORT_ANNOTATION} is not valid.`] } };
  const groups = modeOf(link).syncsPositions;
  const awaitsGroups = groups && pair.some(({ facts }) => facts?.groups?.unknown !== undefined);
  if (now.ms - Date.parse(asked.askedTime) < (awaitsGroups ? LOOK_MS.most : LOOK_MS.least))
    return { status: asked, readRequest: { urgent: true, groups } };
  return { status: { ...answered, ...reportOf(directions, request.asked) } };
}

function reportOf(directions: readonly PairedLink[], asked: TopicReportRequest): Partial<TopicReport> {
  const assessments = directions.map(assessLink);
  const topics = assessments.flatMap((it) => topicRows(it, asked)).sort(byRisk);
  const positions = assessments.flatMap((it) => positionRows(it, asked)).sort(byUnread);
  const [shownTopics, shownPositions] = [fitting(topics, ROOM_BYTES.topics), fitting(positions, ROOM_BYTES.positions)];
  const unknown = assessments.slice(0, 1).flatMap(({ input, journal, status }) => [
    ...(journal.record ? [] : [`The link's topics are not known. ${status.cause}`]),
    ...input.pair.flatMap(({ name, facts, problem }) => {
      if (!facts) return [`${name} cannot be read. ${problem?.message}`];
      const why = modeOf(input.link).syncsPositions ? facts.groups?.unknown : undefined;
      return why ? [`The groups on ${name} are not known. ${why}`] : [];
    }),
  ]);
  return {
    topics: shownTopics,
    positions: shownPositions,
    moreTopics: topics.length - shownTopics.length,
    morePositions: positions.length - shownPositions.length,
    unknown,
  };
}

// The schemas are lazy, so that an operator which nobody has asked spends no memory on them.
import { z } from "zod";
import { count, GROUP, time } from "./common.ts";

/** On a ReplicationLink. Each new value asks for one report. */
export const TOPIC_REPORT_ANNOTATION = `${GROUP}/report-topics`;

/** The annotation's value, as JSON. */
export const topicReportRequestSchema = z.lazy(() =>
  z.strictObject({
    /** Makes the value differ from that of an earlier request. */
    time: z.string(),
    topics: z.array(z.string()).optional(),
    groups: z.array(z.string()).optional(),
  }),
);
export type TopicReportRequest = z.infer<typeof topicReportRequestSchema>;

const topicRow = z.lazy(() =>
  z.object({
    topic: z.string().describe("The topic."),
    from: z.string().describe("The cluster that it is copied from."),
    lagRecords: count.optional().describe("Its records that are not known to be on the other side. Absent if unknown."),
    lagSeconds: count.optional().describe("The most that the oldest of them has waited. Absent if unknown."),
    stranded: count
      .optional()
      .describe("Its records that only the other side has, and that are still to be recovered."),
    problem: z.string().optional().describe("Why it is not being copied, or cannot be measured."),
  }),
);
export type TopicRow = z.infer<typeof topicRow>;

const position = z.lazy(() =>
  z.object({
    unread: count
      .optional()
      .describe("The offsets from the position to the end, over all partitions. Absent if unknown."),
    offsets: z.array(z.int()).optional().describe("The position in each partition, or -1 where there is none."),
  }),
);
export type Position = z.infer<typeof position>;

const positionRow = z.lazy(() =>
  z.object({
    group: z.string().describe("The consumer group."),
    topic: z.string().describe("A topic that it reads."),
    source: position.describe("Where it is on the serving side."),
    target: position.describe("Where it would resume on the other side."),
    problem: z.string().optional().describe("Why it might not resume there."),
  }),
);
export type PositionRow = z.infer<typeof positionRow>;

export const topicReportStatus = z
  .lazy(() =>
    z.object({
      request: z.string().describe("A digest of the annotation that asked for it."),
      askedTime: time.describe("When the operator saw the request."),
      time: time.optional().describe("When the report was made."),
      topics: z.array(topicRow).optional().describe("The topics, worst first."),
      positions: z.array(positionRow).optional().describe("Each group's position by topic, worst first."),
      moreTopics: count.optional().describe("How many topics there was no room for."),
      morePositions: count.optional().describe("How many positions there was no room for."),
      unknown: z.array(z.string()).optional().describe("What could not be read."),
    }),
  )
  .optional()
  .describe("The answer to `kubectl understudy status --topics`. Its lists stay for at most 30 s.");
export type TopicReport = NonNullable<z.infer<typeof topicReportStatus>>;

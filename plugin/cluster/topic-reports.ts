import pLimit from "p-limit";
import { messageOf } from "../../common/text.ts";
import { TOPIC_REPORT_ANNOTATION, type TopicReport, type TopicReportRequest } from "../../crds/schema/topic-report.ts";
import type { LinkTopics } from "../model/link-topics.ts";
import type { Ref } from "./api.ts";
import { ask } from "./ask.ts";
import type { Session } from "./session.ts";

const LINKS_AT_ONCE = 16;
const TIMEOUT_MS = 60_000;

/** Asks the operator for each link's report. One that cannot be had is unknown, so that the others are still shown. */
export function readTopicReports(
  session: Session,
  links: Ref[],
  asked: Omit<TopicReportRequest, "time">,
): Promise<LinkTopics[]> {
  return pLimit(LINKS_AT_ONCE).map(links, async (ref): Promise<LinkTopics> => {
    try {
      const link = await session.api.get("ReplicationLink", ref);
      if (!link) return { ...ref, unknown: ["The link has been deleted."] };
      const {
        request: _,
        askedTime: __,
        ...report
      } = await ask<TopicReport>(session, link, {
        annotation: TOPIC_REPORT_ANNOTATION,
        asked,
        answerIn: ({ status }) => status?.topicReport,
        isFinal: ({ time }) => time !== undefined,
        timeoutMs: TIMEOUT_MS,
      });
      return { ...ref, ...report };
    } catch (error) {
      if (session.stop.aborted) throw error;
      return { ...ref, unknown: [messageOf(error)] };
    }
  });
}

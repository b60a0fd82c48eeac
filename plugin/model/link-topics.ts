import type { TopicReport } from "../../crds/schema/topic-report.ts";

/** One link's part of `status --topics -o json`, so its field names are part of the plugin's interface. */
export interface LinkTopics extends Omit<TopicReport, "request" | "askedTime"> {
  namespace: string;
  name: string;
}

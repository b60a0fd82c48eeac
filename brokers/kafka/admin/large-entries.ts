import { ConfigResourceTypes } from "@platformatic/kafka";
import { journalTopic } from "../../api/journal.ts";
import { LARGE_STORED_BYTES } from "../../api/packing.ts";
import type { Session } from "../connection/session.ts";
import { DESCRIBE_CONFIGS } from "../protocol/apis.ts";
import { errorId } from "../protocol/errors.ts";

const SETTING = "max.message.bytes";

/**
 * Whether the cluster has let the control journal take records of the size that a large link needs. A journal that is
 * still to be made asks for that size, so it counts as taking them.
 */
export async function takesLargeEntries(session: Session): Promise<boolean> {
  if (!(await session.pick(DESCRIBE_CONFIGS))) return false;
  const resource = { resourceType: ConfigResourceTypes.TOPIC, resourceName: journalTopic("control") };
  const { results } = await session.call(
    DESCRIBE_CONFIGS,
    [{ ...resource, configurationKeys: [SETTING] }],
    false,
    false,
  );
  return results.some(
    ({ errorCode, configs }) =>
      errorId(errorCode) === "UNKNOWN_TOPIC_OR_PARTITION" ||
      configs.some(({ name, value }) => name === SETTING && Number(value) > LARGE_STORED_BYTES),
  );
}

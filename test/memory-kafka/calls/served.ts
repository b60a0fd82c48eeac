// Every call that the brokers answer after a login. The driver is told that they speak no others.
import { type apiVersionsV1, protocolAPIsById } from "@platformatic/kafka";
import { groupBy } from "../../../common/collections.ts";
import { required } from "../../../common/required.ts";
import { ACCESS_CALLS } from "./access.ts";
import { type Served, UNTHROTTLED } from "./call.ts";
import { fetch } from "./fetch.ts";
import { GROUP_CALLS } from "./groups.ts";
import { LOG_CALLS } from "./logs.ts";
import { produce } from "./produce.ts";
import { SETTING_CALLS } from "./settings.ts";
import { TOPIC_CALLS } from "./topics.ts";
import { TRANSACTION_CALLS } from "./transactions.ts";

const BY_KEY = groupBy(
  [produce, fetch, LOG_CALLS, TOPIC_CALLS, SETTING_CALLS, GROUP_CALLS, TRANSACTION_CALLS, ACCESS_CALLS].flat(),
  ({ api }) => api.key,
);

/** As Kafka's protocol guide has it, such as `Produce`. */
export function callName({ key }: Served["api"]): string {
  return required(protocolAPIsById[key], `the name of call ${key}`);
}

export function servedAs({ key, version }: Served["api"]): Served {
  const served = BY_KEY.get(key)?.find(({ api }) => api.version === version);
  return required(served, "an answer to a call that the brokers say they speak");
}

export const SPOKEN: apiVersionsV1.ApiVersionsResponse = {
  ...UNTHROTTLED,
  errorCode: 0,
  apiKeys: [...BY_KEY].map(([apiKey, all]) => {
    const versions = all.map(({ api }) => api.version);
    const name = callName({ key: apiKey, version: 0 });
    return { apiKey, name, minVersion: Math.min(...versions), maxVersion: Math.max(...versions) };
  }),
};

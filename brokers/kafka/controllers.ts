import type { KnownController } from "../api/traits.ts";

const DECLARE_STRIMZI = "For Strimzi, name the Kafka resource in the Cluster's spec.strimzi.";

export const KAFKA_CONTROLLERS: KnownController[] = [
  {
    name: "Strimzi's User Operator",
    does: ["grants", "revokes"],
    intervalSeconds: 120,
    cure: DECLARE_STRIMZI,
  },
  {
    name: "Strimzi's User Operator",
    does: ["deletesUsers"],
    intervalSeconds: 120,
    cure: `${DECLARE_STRIMZI} Or set its STRIMZI_IGNORED_USERS_PATTERN to (repl-from-|repl-recover-|repl-verify-|understudy-probe-).* and give each of spec.clients a KafkaUser.`,
  },
  {
    name: "Redpanda's operator",
    does: ["grants", "revokes"],
    intervalSeconds: 300,
    cure: "For Redpanda, take the authorization section out of the User resources.",
  },
  { name: "Strimzi's Topic Operator", does: ["setsTopics"], intervalSeconds: 120, cure: DECLARE_STRIMZI },
  {
    name: "Redpanda's operator",
    does: ["setsTopics"],
    intervalSeconds: 30,
    cure: "For Redpanda, give the Topic resources the settings that the link sets.",
  },
];

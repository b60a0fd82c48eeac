// The calls that read and change settings.
import assert from "node:assert/strict";
import {
  ConfigResourceTypes,
  ConfigSources,
  ConfigTypes,
  type describeConfigsV2,
  IncrementalAlterConfigOperationTypes,
} from "@platformatic/kafka";
import { ALTER_CONFIGS, DESCRIBE_CONFIGS } from "../../../brokers/kafka/protocol/apis.ts";
import { attempt, outcomeOf } from "../refusal.ts";
import { PRODUCER_EXPIRY_MS } from "../state/cluster-state.ts";
import { SETTING_NAMES } from "../storage/settings.ts";
import { type Caller, serve, UNTHROTTLED } from "./call.ts";

type Config = describeConfigsV2.DescribeConfigsResponseConfig;

const BROKER_SETTINGS = {
  "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
  "producer.id.expiration.ms": String(PRODUCER_EXPIRY_MS),
};

function configOf(name: string, value: string, configSource: Config["configSource"]): Config {
  const configType = ConfigTypes.UNKNOWN;
  return {
    name,
    value,
    configSource,
    configType,
    readOnly: false,
    isSensitive: false,
    synonyms: [],
    documentation: null,
  };
}

function configsOf({ state, user }: Caller, resourceType: number, resourceName: string): Config[] {
  if (resourceType === ConfigResourceTypes.BROKER) {
    state.acls.require(user, "DESCRIBE_CONFIGS", "CLUSTER");
    return Object.entries(BROKER_SETTINGS).map((it) => configOf(...it, ConfigSources.STATIC_BROKER_CONFIG));
  }
  assert.equal(resourceType, ConfigResourceTypes.TOPIC);
  state.acls.require(user, "DESCRIBE_CONFIGS", "TOPIC", resourceName);
  const { settings } = state.topics.named(resourceName);
  const { DYNAMIC_TOPIC_CONFIG: own, DEFAULT_CONFIG: byDefault } = ConfigSources;
  return SETTING_NAMES.map((name) => configOf(name, settings.text(name), settings.isOwn(name) ? own : byDefault));
}

const describeConfigs = serve(DESCRIBE_CONFIGS, (caller, resources) => ({
  ...UNTHROTTLED,
  results: resources.map(({ resourceType, resourceName, configurationKeys: keys }) => ({
    resourceType,
    resourceName,
    ...attempt({ configs: [] as Config[] }, () => ({
      configs: configsOf(caller, resourceType, resourceName).filter(({ name }) => !keys?.length || keys.includes(name)),
    })),
  })),
}));

const alterConfigs = serve(ALTER_CONFIGS, ({ state, user }, resources) => ({
  ...UNTHROTTLED,
  responses: resources.map(({ resourceType, resourceName, configs }) => {
    const { SET, DELETE } = IncrementalAlterConfigOperationTypes;
    assert.equal(resourceType, ConfigResourceTypes.TOPIC);
    assert(configs.every(({ configOperation }) => configOperation === SET || configOperation === DELETE));
    const changes = configs.map(({ name, value, configOperation }) => [name, configOperation === SET ? value : null]);
    const outcome = outcomeOf(() => {
      state.acls.require(user, "ALTER_CONFIGS", "TOPIC", resourceName);
      state.topics.named(resourceName).settings.change(Object.fromEntries(changes));
    });
    return { resourceType, resourceName, ...outcome };
  }),
}));

export const SETTING_CALLS = [describeConfigs, alterConfigs];

import { ENDPOINT_FORMS } from "../../brokers/api/endpoint-forms.ts";
import { command } from "../cli/command.ts";
import { Failure } from "../cli/exit.ts";
import { type SideSettings, writeManifests } from "../manifests.ts";

const REQUIRED = ["driver", "source-endpoints", "standby-endpoints", "topics"] as const;

export const init = command({
  name: "init",
  argument: "NAME",
  summary: "Write the manifests that protect some topics, to standard output",
  details: [
    "NAME is the link's and the plan's; the default comes from the first topic. Kubernetes is not contacted.",
    "A workload is a Deployment's NAME, statefulset/NAME, or APIVERSION/KIND/NAME: argoproj.io/v1alpha1/Rollout/shop.",
    "",
    "  kubectl understudy init --driver kafka --topics orders \\",
    "    --source-endpoints kafka.eu.example.com:9093 --standby-endpoints kafka.us.example.com:9093 > protect.yaml",
    "",
    "For more topics on a pair that is protected already, leave its Clusters as they are:",
    "",
    "  kubectl understudy init --remote a-b --source a --topics payments > payments.yaml",
  ],
  flags: {
    driver: { type: "string", value: [...ENDPOINT_FORMS.keys()].join("|"), help: "Required" },
    topics: { type: "string", multiple: true, value: "A,B*", help: "Required. Names, in which * stands for any text" },
    remote: {
      type: "string",
      value: "NAME",
      help: "Use this existing Remote. Only --topics and --source are then required",
    },
    source: { type: "string", value: "NAME", help: "A name for the cluster that serves now (default: a)" },
    "source-endpoints": { type: "string", multiple: true, value: "A,B", help: "Required. The source's addresses" },
    "source-region": { type: "string", value: "NAME", help: "The source's region" },
    "source-ca": { type: "string", value: "SECRET", help: "The source's CA, if the system does not trust it" },
    "source-site": {
      type: "string",
      value: "NAMESPACE",
      help: "Where the source's workloads run, if not in the resources' namespace",
    },
    "source-metrics": { type: "string", multiple: true, value: "A,B", help: "On Narad, each node's metrics URL" },
    standby: { type: "string", value: "NAME", help: "A name for the other cluster (default: b)" },
    "standby-endpoints": { type: "string", multiple: true, value: "A,B", help: "Required. As for the source" },
    "standby-region": { type: "string", value: "NAME", help: "As for the source" },
    "standby-ca": { type: "string", value: "SECRET", help: "As for the source" },
    "standby-site": { type: "string", value: "NAMESPACE", help: "As for the source" },
    "standby-metrics": { type: "string", multiple: true, value: "A,B", help: "As for the source" },
    plaintext: { type: "boolean", help: "Connect to both without TLS" },
    client: { type: "string", multiple: true, value: "USER", help: "A user of the application. May be repeated" },
    consumer: {
      type: "string",
      multiple: true,
      value: "WORKLOAD",
      help: "Kept at zero replicas on the standby. May be repeated",
    },
    producer: { type: "string", multiple: true, value: "WORKLOAD", help: "Restarted by a move. May be repeated" },
    alias: { type: "string", value: "NAME", help: "A Service and a ConfigMap that name the active cluster" },
    "adopt-alias": { type: "boolean", help: "Take over the Service of that name that clients already use" },
    fence: { type: "string", value: "rights|workloads", help: "How a move stops writes (default: rights)" },
    objective: { type: "string", value: "TIME", help: "The recovery point objective (default: 1m)" },
  },
  async run(name, flags, host) {
    const missing = (flags.remote ? (["topics", "source"] as const) : REQUIRED)
      .filter((flag) => !flags[flag])
      .map((flag) => `--${flag}`);
    if (missing.length > 0)
      throw new Failure("usage", `Pass ${missing.join(", ")}. See kubectl understudy init --help.`);
    const side = (role: "source" | "standby", usualName: string): SideSettings => ({
      name: flags[role] ?? usualName,
      endpoints: flags[`${role}-endpoints`] ?? [],
      region: flags[`${role}-region`],
      caSecret: flags[`${role}-ca`],
      site: flags[`${role}-site`],
      metricsEndpoints: flags[`${role}-metrics`],
    });
    const { namespace, driver = "", topics = [], plaintext, alias, fence, objective } = flags;
    const afterTopic = topics[0]
      ?.split(",")[0]
      ?.toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join("-");
    const text = writeManifests({
      name: name ?? afterTopic ?? "all",
      namespace,
      driver,
      topics,
      plaintext,
      alias,
      fence,
      objective,
      remote: flags.remote,
      source: side("source", "a"),
      standby: side("standby", "b"),
      adoptAlias: flags["adopt-alias"],
      clients: flags.client ?? [],
      consumers: flags.consumer ?? [],
      producers: flags.producer ?? [],
    });
    host.terminal.print(text);
    return "ok";
  },
});

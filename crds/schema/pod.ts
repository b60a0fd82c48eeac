import { z } from "zod";
import { GROUP, keyedBy, objectName, rules } from "./common.ts";

/** As Kubernetes writes amounts of CPU and memory: 500m, 512Mi, 1G. */
const QUANTITY = "^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$";
const FEW_KEYS = { maxProperties: 32 };
const quantities = z
  .record(z.string(), z.any().meta({ "x-kubernetes-int-or-string": true, pattern: QUANTITY }))
  .meta(FEW_KEYS)
  .optional();
const text = z.string().max(253).optional();

/** Catches now what the site's API server would refuse only when the pods are created, perhaps during a move. */
const TOLERATION_RULES = [
  {
    rule: "(has(self.key) && self.key != '') || (has(self.operator) && self.operator == 'Exists')",
    message: "needs a key, or operator: Exists",
  },
  {
    rule: "!has(self.value) || self.value == '' || !has(self.operator) || self.operator != 'Exists'",
    message: "operator: Exists takes no value",
  },
  {
    rule: "!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')",
    message: "tolerationSeconds needs effect: NoExecute",
  },
];

const QUALIFIED_KEYS = {
  rule: "self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?$'))",
  message: "a key is up to 63 letters, digits, '-', '_' and '.', after an optional prefix such as example.com/",
};
const NO_OWN_KEYS = {
  rule: `self.all(key, !key.startsWith('${GROUP}/'))`,
  message: `keys under ${GROUP}/ are the operator's own; use another prefix`,
};
const NO_NAME_LABEL = {
  rule: "!('app.kubernetes.io/name' in self)",
  message: "app.kubernetes.io/name is the operator's own, by which the pods are found; remove it",
};

const labelValue = z
  .string()
  .max(63)
  .regex(/^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$/);
const labels = z.record(z.string(), labelValue).meta(FEW_KEYS);
const labelKey = z.string().min(1).max(317);
const nodePolicy = z.enum(["Honor", "Ignore"]);

const labelSelector = z.object({
  matchLabels: labels.optional().describe("Labels that a pod must have."),
  matchExpressions: z
    .array(
      z.object({
        key: labelKey.describe("The label's key."),
        operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]).describe("How the label is compared."),
        values: z.array(labelValue).max(32).optional().describe("The values, for `In` and `NotIn`."),
      }),
    )
    .max(32)
    .optional()
    .describe("Requirements that a pod must meet."),
});

const spreadConstraint = z
  .object({
    topologyKey: labelKey.describe("The nodes' label to spread over, such as `topology.kubernetes.io/zone`."),
    maxSkew: z.int().min(1).default(1).describe("How uneven the spread may be."),
    whenUnsatisfiable: z
      .enum(["ScheduleAnyway", "DoNotSchedule"])
      .default("ScheduleAnyway")
      .describe("What becomes of a pod that would make the spread too uneven."),
    labelSelector: labelSelector.optional().describe("The pods that are counted. Default: this link's own."),
    minDomains: z.int().min(1).optional().describe("The fewest values of `topologyKey` to spread over."),
    nodeAffinityPolicy: nodePolicy.optional().describe("Whether only the nodes that `nodeSelector` matches count."),
    nodeTaintsPolicy: nodePolicy
      .default("Honor")
      .describe("With `Honor`, a dead node does not count, and so cannot keep a pod's replacement from starting."),
  })
  .meta(
    rules({
      rule: "!has(self.minDomains) || self.whenUnsatisfiable == 'DoNotSchedule'",
      message: "minDomains needs whenUnsatisfiable: DoNotSchedule",
    }),
  );

export const pod = z.object({
  resources: z
    .object({
      requests: quantities.describe("As in a container."),
      limits: quantities.describe("As in a container."),
    })
    .optional()
    .describe(
      "The replicator container's resources, in place of the whole default: requests of 100m of CPU and 192Mi of memory, and a limit of 1Gi.",
    ),
  serviceAccountName: objectName
    .optional()
    .describe(
      "As in a Pod, if the chart's `replicatorServiceAccounts` allows the name. The pods never get a Kubernetes token.",
    ),
  labels: labels
    .meta(rules(QUALIFIED_KEYS, NO_OWN_KEYS, NO_NAME_LABEL))
    .optional()
    .describe("Added to the pods' labels. `app.kubernetes.io/name` and keys under `understudy.dev/` are refused."),
  annotations: z
    .record(z.string(), z.string().max(8000))
    .meta({ ...FEW_KEYS, ...rules(QUALIFIED_KEYS, NO_OWN_KEYS) })
    .optional()
    .describe(
      "Added to the pods' annotations, if the chart's `replicatorAnnotations` allows them. Keys under `understudy.dev/` are refused.",
    ),
  priorityClassName: objectName
    .optional()
    .describe("As in a Pod, if the chart's `replicatorPriorityClasses` allows it. The class must exist at both sites."),
  nodeSelector: labels.optional().describe("As in a Pod."),
  topologySpreadConstraints: z
    .array(spreadConstraint)
    .max(8)
    .meta(keyedBy("topologyKey", "whenUnsatisfiable"))
    .optional()
    .describe("As in a Pod, with the defaults below."),
  tolerations: z
    .array(
      z
        .object({
          key: text.describe("The taint's key."),
          operator: z.enum(["Equal", "Exists"]).optional().describe("How the value is compared."),
          value: text.describe("The taint's value."),
          effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]).optional().describe("The taint's effect."),
          tolerationSeconds: z.int().optional().describe("How long a NoExecute taint is tolerated."),
        })
        .meta(rules(...TOLERATION_RULES)),
    )
    .max(32)
    .optional()
    .describe(
      "As in a Pod. The taints `node.kubernetes.io/unreachable` and `node.kubernetes.io/not-ready` are tolerated for 10 s, unless an entry names them.",
    ),
});

export type PodOptions = z.infer<typeof pod>;

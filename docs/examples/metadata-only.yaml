# Keeps the topic telemetry, its settings and its rights ready on b, and copies no records. It needs the Clusters and
# the Remote of kafka-pair.yaml or narad-pair.yaml.
apiVersion: understudy.dev/v1alpha1
kind: ReplicationLink
metadata:
  name: telemetry
spec:
  remote: a-b
  source: a
  mode: metadataOnly
  topics: [telemetry]
---
# Clients connect through telemetry-broker. After a move, telemetry-broker-a still reaches a, to drain it.
apiVersion: understudy.dev/v1alpha1
kind: FailoverPlan
metadata:
  name: telemetry
spec:
  links: [telemetry]
  active: a
  epoch: 1
  alias:
    name: telemetry-broker

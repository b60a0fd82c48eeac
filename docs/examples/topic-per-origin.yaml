# Active-active on a broker that cannot mark origin. Producers write to their own side's topic, and consumers read
# both. It needs the Clusters and the Remote of narad-pair.yaml.
apiVersion: understudy.dev/v1alpha1
kind: ReplicationLink
metadata:
  name: visits-from-a
spec:
  remote: a-b
  source: a
  mode: readReplica
  topics: [visits.a]
---
apiVersion: understudy.dev/v1alpha1
kind: ReplicationLink
metadata:
  name: visits-from-b
spec:
  remote: a-b
  source: b
  mode: readReplica
  topics: [visits.b]

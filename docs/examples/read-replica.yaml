# Keeps a copy of the topic prices on b, for consumers there. It needs the Clusters and the Remote of kafka-pair.yaml
# or narad-pair.yaml. No plan is needed, and none may name it.
apiVersion: understudy.dev/v1alpha1
kind: ReplicationLink
metadata:
  name: prices
spec:
  remote: a-b
  source: a
  mode: readReplica
  topics: [prices]
  # The pods run beside the replica, so production's site needs no capacity for them.
  runAt: target

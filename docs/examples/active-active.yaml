# Both clusters take writes to the topic clicks, and each gets the other's. It needs the Clusters and the Remote of
# kafka-pair.yaml. The topic's settings are those on a.
apiVersion: understudy.dev/v1alpha1
kind: ReplicationLink
metadata:
  name: clicks
spec:
  remote: a-b
  source: a
  mode: activeActive
  topics: [clicks]

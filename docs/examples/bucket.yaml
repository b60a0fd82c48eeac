# Archives a's topic orders in a bucket, and fills a read-only copy on b from the bucket alone.
apiVersion: understudy.dev/v1alpha1
kind: Cluster
metadata:
  name: a
spec:
  driver: kafka
  region: eu-west
  endpoints: ["kafka.eu-west.example.com:9093"]
  adminSecretRef: { name: a-admin }
  site:
    kubeconfigSecretRef: { name: eu-west-kubeconfig }
    namespace: shop
---
apiVersion: understudy.dev/v1alpha1
kind: Cluster
metadata:
  name: b
spec:
  driver: kafka
  region: us-east
  endpoints: ["kafka.us-east.example.com:9093"]
  adminSecretRef: { name: b-admin }
---
# With no endpoints, it is on AWS. The Secret has the keys accessKeyId and secretAccessKey.
apiVersion: understudy.dev/v1alpha1
kind: Cluster
metadata:
  name: archive
spec:
  driver: s3
  adminSecretRef: { name: archive-key }
  s3:
    bucket: acme-archive
    prefix: shop
    region: us-east-1
    segmentAge: 5s
---
apiVersion: understudy.dev/v1alpha1
kind: Remote
metadata:
  name: a-archive
spec:
  clusters: [a, archive]
---
apiVersion: understudy.dev/v1alpha1
kind: ReplicationLink
metadata:
  name: orders-archive
spec:
  remote: a-archive
  source: a
  mode: readReplica
  topics: [orders]
  targetRetention: 90d
---
apiVersion: understudy.dev/v1alpha1
kind: Remote
metadata:
  name: archive-b
spec:
  clusters: [archive, b]
---
apiVersion: understudy.dev/v1alpha1
kind: ReplicationLink
metadata:
  name: orders-replica
spec:
  remote: archive-b
  source: archive
  mode: readReplica
  topics: [orders]
  runAt: target

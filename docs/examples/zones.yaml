# The audit has no settings: it covers the topics of every link, on both clusters.
#   kubectl wait drcluster/a drcluster/b --for=condition=ZoneResilient
apiVersion: understudy.dev/v1alpha1
kind: Cluster
metadata:
  name: a
spec:
  driver: kafka
  region: eu-west
  # An address in each zone, so that the cluster can be found whichever is lost.
  endpoints:
    - kafka.eu-west-1a.example.com:9093
    - kafka.eu-west-1b.example.com:9093
    - kafka.eu-west-1c.example.com:9093
  adminSecretRef: { name: a-admin }
---
apiVersion: understudy.dev/v1alpha1
kind: Cluster
metadata:
  name: b
spec:
  driver: kafka
  region: us-east
  # Or one name with an address in each zone.
  endpoints: ["kafka.us-east.example.com:9093"]
  adminSecretRef: { name: b-admin }
---
apiVersion: understudy.dev/v1alpha1
kind: Remote
metadata:
  name: a-b
spec:
  clusters: [a, b]
---
apiVersion: understudy.dev/v1alpha1
kind: ReplicationLink
metadata:
  name: payments
spec:
  remote: a-b
  source: a
  topics: [invoices, "payments.*"]

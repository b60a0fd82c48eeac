# Protects the topic invoices and all that begin with "payments.". The operator runs in us-east; a serves today.
apiVersion: understudy.dev/v1alpha1
kind: Cluster
metadata:
  name: a
spec:
  driver: kafka
  region: eu-west
  endpoints: ["kafka-0.eu-west.example.com:9093,kafka-1.eu-west.example.com:9093"]
  adminSecretRef: { name: a-admin }
  site:
    kubeconfigSecretRef: { name: eu-west-kubeconfig }
    namespace: shop
---
# With no site, b's workloads run in this resource's own namespace.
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
---
apiVersion: understudy.dev/v1alpha1
kind: FailoverPlan
metadata:
  name: payments
spec:
  links: [payments]
  active: a
  epoch: 1
  # ACLs are mirrored without this list. Passwords cannot be, so list the SCRAM users that b does not have yet.
  clients:
    - user: billing
      passwordSecretRef: { name: billing-password }
  consumers:
    - { kind: Deployment, name: invoice-worker }
  producers:
    - { kind: Deployment, name: checkout }
  alias:
    name: payments-broker

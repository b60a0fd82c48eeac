# Protects shop/eu/orders and all in shop/eu that begin with "payments.". The operator runs in us-east; a serves today.
# The four Secrets a-admin, b-admin, a-replicator and b-replicator each have the key token.
apiVersion: understudy.dev/v1alpha1
kind: Cluster
metadata:
  name: a
spec:
  driver: pulsar
  region: eu-west
  endpoints: ["https://pulsar.eu-west.example.com:8443"]
  adminSecretRef: { name: a-admin }
  site:
    kubeconfigSecretRef: { name: eu-west-kubeconfig }
    namespace: shop
  # How b's brokers reach a. The file is on b's brokers, and contains the token of a-replicator.
  pulsar:
    serviceUrl: https://pulsar.eu-west.example.com:8443
    brokerServiceUrl: pulsar+ssl://pulsar.eu-west.example.com:6651
    tokenFile: /pulsar/tokens/eu-west/token
---
apiVersion: understudy.dev/v1alpha1
kind: Cluster
metadata:
  name: b
spec:
  driver: pulsar
  region: us-east
  endpoints: ["https://pulsar.us-east.example.com:8443"]
  adminSecretRef: { name: b-admin }
  pulsar:
    serviceUrl: https://pulsar.us-east.example.com:8443
    brokerServiceUrl: pulsar+ssl://pulsar.us-east.example.com:6651
    tokenFile: /pulsar/tokens/us-east/token
---
apiVersion: understudy.dev/v1alpha1
kind: Remote
metadata:
  name: a-b
spec:
  clusters: [a, b]
  # The token that the other cluster's brokers use on each. Its role needs no rights: links give them.
  credentials:
    - { cluster: a, secretRef: { name: a-replicator } }
    - { cluster: b, secretRef: { name: b-replicator } }
---
apiVersion: understudy.dev/v1alpha1
kind: ReplicationLink
metadata:
  name: orders
spec:
  remote: a-b
  source: a
  topics: [shop/eu/orders, "shop/eu/payments.*"]
---
apiVersion: understudy.dev/v1alpha1
kind: FailoverPlan
metadata:
  name: orders
spec:
  links: [orders]
  active: a
  epoch: 1
  # Permissions are mirrored without this list. Listing a role has its token tried on the standby.
  clients:
    - user: shop
      passwordSecretRef: { name: shop-token, key: token }
  consumers:
    - { kind: Deployment, name: orders-worker }
  producers:
    - { kind: Deployment, name: checkout }
  alias:
    name: orders-broker

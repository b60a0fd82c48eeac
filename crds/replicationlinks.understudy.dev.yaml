# Generated from crds/schema by `npm run generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: replicationlinks.understudy.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: understudy.dev
  scope: Namespaced
  names:
    kind: ReplicationLink
    plural: replicationlinks
    singular: replicationlink
    shortNames:
      - drlink
    categories:
      - dr
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Direction
          type: string
          jsonPath: .status.direction
        - name: State
          type: string
          jsonPath: .status.state
        - name: Lag
          type: integer
          jsonPath: .status.lagRecords
        - name: Lag-Seconds
          type: integer
          jsonPath: .status.lagSeconds
        - name: Headroom
          type: string
          jsonPath: .status.retentionHeadroom
        - name: Mode
          type: string
          jsonPath: .status.mode
          priority: 1
        - name: At-Risk
          type: string
          jsonPath: .status.dataAtRisk
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              description: understudy.dev/v1alpha1
              type: string
            kind:
              description: ReplicationLink
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                remote:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: remote cannot change; create another ReplicationLink
                  description: The Remote that pairs the two clusters. It cannot change.
                source:
                  type: string
                  maxLength: 30
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  description: The cluster that serves when the link is created. After that, only a FailoverPlan reverses the link.
                mode:
                  default: standby
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: mode cannot change; create another ReplicationLink
                  description: >-
                    `standby` keeps a copy that a plan can promote. `readReplica` keeps one that is only read, and is
                    the mode for a bucket. `activeActive` copies both ways. `metadataOnly` copies no records. It cannot
                    change.
                  type: string
                  enum:
                    - standby
                    - readReplica
                    - activeActive
                    - metadataOnly
                restore:
                  description: >-
                    Copies what a bucket contains now, then stops and opens the topics to writers again. It needs `mode:
                    readReplica`, and cannot change.
                  type: object
                  properties:
                    until:
                      description: >-
                        Restores each partition up to the first record that reached the origin after this time. If a
                        topic was deleted and created again, the incarnation that existed at this time is restored.
                      type: string
                      format: date-time
                    prefix:
                      description: >-
                        Put before the name of each restored topic and group, such as `rehearsal.`, to restore beside
                        the live ones and leave those alone. `topics`, `exclude` and `groups` still give the archive's
                        names.
                      type: string
                      maxLength: 100
                      pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                topics:
                  minItems: 1
                  maxItems: 256
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 255
                    x-kubernetes-validations:
                      - rule: >-
                          self.matches(r'^((persistent:\/\/)?[A-Za-z0-9._=:*-]+\/[A-Za-z0-9._=:*-]+\/)?[A-Za-z0-9._*-]*$')
                          || self.matches(r'[\\|,]|^\^|\$$|\.[+?]|[)\]][*+?{]|\[.-.|(^|[-_./])\.\*')
                        message: >-
                          must be a topic's name, of letters, digits, dots, hyphens and underscores, with * for any
                          text. On Pulsar it may follow tenant/namespace/
                  x-kubernetes-list-type: set
                  x-kubernetes-validations:
                    - rule: >-
                        (oldSelf.hasValue() && self == oldSelf.value()) || self.all(entry,
                        !entry.matches(r'[\\|,]|^\^|\$$|\.[+?]|[)\]][*+?{]|\[.-.|(^|[-_./])\.\*'))
                      optionalOldSelf: true
                      message: >-
                        takes no regular expression or comma list. Write each name as an entry of its own, with * for
                        any text: "*" for ".*", "orders.*" for "orders\..*", "orders-*" for "orders-.*", and [one, two]
                        for "one, two" or "one|two"
                      messageExpression: >-
                        r'the entry "%s" is refused: this list takes no regular expression or comma list. Write each
                        name as an entry of its own, with * for any text: "*" for ".*", "orders.*" for "orders\..*",
                        "orders-*" for "orders-.*", and [one, two] for "one, two" or
                        "one|two"'.format([self.filter(entry,
                        entry.matches(r'[\\|,]|^\^|\$$|\.[+?]|[)\]][*+?{]|\[.-.|(^|[-_./])\.\*'))[0]])
                  description: >-
                    Topic names, in which `*` stands for any text; on Pulsar, after `tenant/namespace/`. A bare `*`
                    leaves out `_schemas` and Kafka Connect's own topics, unless another entry matches them. Topics
                    whose consumers feed each other belong in one link.
                exclude:
                  description: >-
                    Topics to leave out, written as in `topics`. This list overrules `topics`, and its topics are
                    neither copied nor fenced.
                  minItems: 0
                  maxItems: 256
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 255
                    x-kubernetes-validations:
                      - rule: >-
                          self.matches(r'^((persistent:\/\/)?[A-Za-z0-9._=:*-]+\/[A-Za-z0-9._=:*-]+\/)?[A-Za-z0-9._*-]*$')
                          || self.matches(r'[\\|,]|^\^|\$$|\.[+?]|[)\]][*+?{]|\[.-.|(^|[-_./])\.\*')
                        message: >-
                          must be a topic's name, of letters, digits, dots, hyphens and underscores, with * for any
                          text. On Pulsar it may follow tenant/namespace/
                  x-kubernetes-list-type: set
                  x-kubernetes-validations:
                    - rule: >-
                        (oldSelf.hasValue() && self == oldSelf.value()) || self.all(entry,
                        !entry.matches(r'[\\|,]|^\^|\$$|\.[+?]|[)\]][*+?{]|\[.-.|(^|[-_./])\.\*'))
                      optionalOldSelf: true
                      message: >-
                        takes no regular expression or comma list. Write each name as an entry of its own, with * for
                        any text: "*" for ".*", "orders.*" for "orders\..*", "orders-*" for "orders-.*", and [one, two]
                        for "one, two" or "one|two"
                      messageExpression: >-
                        r'the entry "%s" is refused: this list takes no regular expression or comma list. Write each
                        name as an entry of its own, with * for any text: "*" for ".*", "orders.*" for "orders\..*",
                        "orders-*" for "orders-.*", and [one, two] for "one, two" or
                        "one|two"'.format([self.filter(entry,
                        entry.matches(r'[\\|,]|^\^|\$$|\.[+?]|[)\]][*+?{]|\[.-.|(^|[-_./])\.\*'))[0]])
                groups:
                  default:
                    - '*'
                  description: >-
                    The consumer groups whose positions are synced to the standby, archived or restored: names, in which
                    `*` stands for any text. Only positions in the link's topics are touched. Not used on a queue, which
                    has no groups.
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    minLength: 1
                    maxLength: 255
                  x-kubernetes-list-type: set
                  x-kubernetes-validations:
                    - rule: >-
                        (oldSelf.hasValue() && self == oldSelf.value()) || self.all(entry,
                        !entry.matches(r'[\\|,]|^\^|\$$|\.[+?]|[)\]][*+?{]|\[.-.|(^|[-_./])\.\*'))
                      optionalOldSelf: true
                      message: >-
                        takes no regular expression or comma list. Write each name as an entry of its own, with * for
                        any text: "*" for ".*", "orders.*" for "orders\..*", "orders-*" for "orders-.*", and [one, two]
                        for "one, two" or "one|two"
                      messageExpression: >-
                        r'the entry "%s" is refused: this list takes no regular expression or comma list. Write each
                        name as an entry of its own, with * for any text: "*" for ".*", "orders.*" for "orders\..*",
                        "orders-*" for "orders-.*", and [one, two] for "one, two" or
                        "one|two"'.format([self.filter(entry,
                        entry.matches(r'[\\|,]|^\^|\$$|\.[+?]|[)\]][*+?{]|\[.-.|(^|[-_./])\.\*'))[0]])
                from:
                  description: >-
                    Where copying starts: at the oldest unconsumed record, the oldest retained, or the end when the link
                    is made. Default: `unconsumed` for the standby of a queue, else `earliest`.
                  type: string
                  enum:
                    - unconsumed
                    - earliest
                    - attach
                lanes:
                  description: >-
                    Write requests in flight for each partition. A key's records keep their order. Default: 8 on Narad,
                    and on Kafka 5, which is the most that it allows. No effect on Pulsar, or into a bucket.
                  type: integer
                  minimum: 1
                  maximum: 8
                  format: int64
                replicas:
                  default: 1
                  description: Replicator pods. They share the partitions. Pulsar has none, and refuses more than 1.
                  type: integer
                  minimum: 1
                  maximum: 32
                  format: int64
                runAt:
                  default: source
                  description: >-
                    Which side's site runs the replicator pods. The pods move to the other site when the link is
                    reversed.
                  type: string
                  enum:
                    - source
                    - target
                pod:
                  description: Resources, identity, placement and metadata of the replicator pods. Refused on Pulsar.
                  type: object
                  properties:
                    resources:
                      description: >-
                        The replicator container's resources, in place of the whole default: requests of 100m of CPU and
                        192Mi of memory, and a limit of 1Gi.
                      type: object
                      properties:
                        requests:
                          description: As in a container.
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          maxProperties: 32
                        limits:
                          description: As in a container.
                          type: object
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          maxProperties: 32
                    serviceAccountName:
                      description: >-
                        As in a Pod, if the chart's `replicatorServiceAccounts` allows the name. The pods never get a
                        Kubernetes token.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    labels:
                      description: >-
                        Added to the pods' labels. `app.kubernetes.io/name` and keys under `understudy.dev/` are
                        refused.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$
                      maxProperties: 32
                      x-kubernetes-validations:
                        - rule: >-
                            self.all(key,
                            key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?$'))
                          message: >-
                            a key is up to 63 letters, digits, '-', '_' and '.', after an optional prefix such as
                            example.com/
                        - rule: self.all(key, !key.startsWith('understudy.dev/'))
                          message: keys under understudy.dev/ are the operator's own; use another prefix
                        - rule: '!(''app.kubernetes.io/name'' in self)'
                          message: app.kubernetes.io/name is the operator's own, by which the pods are found; remove it
                    annotations:
                      description: >-
                        Added to the pods' annotations, if the chart's `replicatorAnnotations` allows them. Keys under
                        `understudy.dev/` are refused.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 8000
                      maxProperties: 32
                      x-kubernetes-validations:
                        - rule: >-
                            self.all(key,
                            key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?$'))
                          message: >-
                            a key is up to 63 letters, digits, '-', '_' and '.', after an optional prefix such as
                            example.com/
                        - rule: self.all(key, !key.startsWith('understudy.dev/'))
                          message: keys under understudy.dev/ are the operator's own; use another prefix
                    priorityClassName:
                      description: >-
                        As in a Pod, if the chart's `replicatorPriorityClasses` allows it. The class must exist at both
                        sites.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    nodeSelector:
                      description: As in a Pod.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$
                      maxProperties: 32
                    topologySpreadConstraints:
                      description: As in a Pod, with the defaults below.
                      maxItems: 8
                      type: array
                      items:
                        type: object
                        properties:
                          topologyKey:
                            type: string
                            minLength: 1
                            maxLength: 317
                            description: The nodes' label to spread over, such as `topology.kubernetes.io/zone`.
                          maxSkew:
                            default: 1
                            description: How uneven the spread may be.
                            type: integer
                            minimum: 1
                            format: int64
                          whenUnsatisfiable:
                            default: ScheduleAnyway
                            description: What becomes of a pod that would make the spread too uneven.
                            type: string
                            enum:
                              - ScheduleAnyway
                              - DoNotSchedule
                          labelSelector:
                            description: 'The pods that are counted. Default: this link''s own.'
                            type: object
                            properties:
                              matchLabels:
                                description: Labels that a pod must have.
                                type: object
                                additionalProperties:
                                  type: string
                                  maxLength: 63
                                  pattern: ^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$
                                maxProperties: 32
                              matchExpressions:
                                description: Requirements that a pod must meet.
                                maxItems: 32
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      minLength: 1
                                      maxLength: 317
                                      description: The label's key.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                      description: How the label is compared.
                                    values:
                                      description: The values, for `In` and `NotIn`.
                                      maxItems: 32
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 63
                                        pattern: ^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$
                                  required:
                                    - key
                                    - operator
                          minDomains:
                            description: The fewest values of `topologyKey` to spread over.
                            type: integer
                            minimum: 1
                            format: int64
                          nodeAffinityPolicy:
                            description: Whether only the nodes that `nodeSelector` matches count.
                            type: string
                            enum:
                              - Honor
                              - Ignore
                          nodeTaintsPolicy:
                            default: Honor
                            description: >-
                              With `Honor`, a dead node does not count, and so cannot keep a pod's replacement from
                              starting.
                            type: string
                            enum:
                              - Honor
                              - Ignore
                        required:
                          - topologyKey
                        x-kubernetes-validations:
                          - rule: '!has(self.minDomains) || self.whenUnsatisfiable == ''DoNotSchedule'''
                            message: 'minDomains needs whenUnsatisfiable: DoNotSchedule'
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys:
                        - topologyKey
                        - whenUnsatisfiable
                    tolerations:
                      description: >-
                        As in a Pod. The taints `node.kubernetes.io/unreachable` and `node.kubernetes.io/not-ready` are
                        tolerated for 10 s, unless an entry names them.
                      maxItems: 32
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            description: The taint's key.
                            type: string
                            maxLength: 253
                          operator:
                            description: How the value is compared.
                            type: string
                            enum:
                              - Equal
                              - Exists
                          value:
                            description: The taint's value.
                            type: string
                            maxLength: 253
                          effect:
                            description: The taint's effect.
                            type: string
                            enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                          tolerationSeconds:
                            description: How long a NoExecute taint is tolerated.
                            type: integer
                            format: int64
                        x-kubernetes-validations:
                          - rule: (has(self.key) && self.key != '') || (has(self.operator) && self.operator == 'Exists')
                            message: 'needs a key, or operator: Exists'
                          - rule: '!has(self.value) || self.value == '''' || !has(self.operator) || self.operator != ''Exists'''
                            message: 'operator: Exists takes no value'
                          - rule: '!has(self.tolerationSeconds) || (has(self.effect) && self.effect == ''NoExecute'')'
                            message: 'tolerationSeconds needs effect: NoExecute'
                maxBytesPerSecond:
                  description: A limit on the bytes of keys and payloads copied each second, over all pods. Refused on Pulsar.
                  type: integer
                  minimum: 1024
                  format: int64
                recoveryPointObjective:
                  default: 1m
                  description: The lag above which RecoveryPointMet is False and a planned move does not begin.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d))+$
                  x-kubernetes-validations:
                    - rule: self.matches('[1-9]')
                      message: must be longer than zero, like 30s, 1h30m or 90d
                targetRetention:
                  description: >-
                    The retention of the copies on the cluster that is not `source`. Default: the retention of the
                    serving side's topic or, in an archive, the longest retention that the topic has had.
                  type: string
                  maxLength: 32
                  pattern: ^([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h|d))+$
                  x-kubernetes-validations:
                    - rule: self.matches('[1-9]')
                      message: must be longer than zero, like 30s, 1h30m or 90d
                paused:
                  description: Stops copying while present. Refused on Pulsar.
                  type: object
                  properties:
                    reason:
                      type: string
                      minLength: 1
                      maxLength: 256
                      description: Why, for whoever reads the status.
                    until:
                      description: When copying resumes by itself.
                      type: string
                      format: date-time
                    drill:
                      description: Records the catch-up in `status.drills`, and resumes early if a record could otherwise age out.
                      type: boolean
                  required:
                    - reason
                  x-kubernetes-validations:
                    - rule: '!has(self.drill) || !self.drill || has(self.until)'
                      message: a drill needs until
                skip:
                  description: >-
                    Records to give up because they cannot be copied, as `status.blocked` names them. A record that the
                    target accepts is never skipped. Refused on Pulsar.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      topic:
                        type: string
                        minLength: 1
                        maxLength: 255
                        description: The record's topic.
                      partition:
                        type: integer
                        minimum: 0
                        description: The record's partition.
                        format: int64
                      offset:
                        type: integer
                        minimum: 0
                        description: The record's offset on the cluster that it is read from.
                        format: int64
                    required:
                      - topic
                      - partition
                      - offset
                diverted:
                  description: >-
                    What to do with diverted records, as `status.diverted` names them. An entry applies only to the
                    records that were listed under its id, so it is safe to leave here.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        type: string
                        minLength: 1
                        maxLength: 300
                        description: From `status.diverted[].id`.
                      action:
                        type: string
                        enum:
                          - deliver
                          - discard
                        description: >-
                          `deliver` appends the records to their own topic, after whatever is newer. `discard` deletes
                          them.
                    required:
                      - id
                      - action
                cancelPurges:
                  description: Purges on the source that must not be repeated on the target, as `status.purges` lists them.
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    properties:
                      topic:
                        type: string
                        minLength: 1
                        maxLength: 255
                        description: The topic, or a pattern with `*`.
                      seenBy:
                        type: string
                        format: date-time
                        description: Cancels the topic's purges that were first seen at or before this time.
                    required:
                      - topic
                      - seenBy
                adopt:
                  default: false
                  description: >-
                    Use target topics that already contain records. Those records are treated as old copies, and
                    consumers are positioned after them once the link has caught up. In an active-active link, each
                    side's records are copied to the other instead.
                  type: boolean
                acceptReplaced:
                  description: >-
                    Topics to copy again from the start, because they were deleted, created again or truncated. Write
                    each as the status message spells it.
                  maxItems: 256
                  type: array
                  items:
                    type: string
                    maxLength: 400
              required:
                - remote
                - source
                - topics
              x-kubernetes-validations:
                - rule: '!has(self.restore) || self.mode == ''readReplica'''
                  message: 'needs mode: readReplica'
                  fieldPath: .restore
                - rule: '!has(self.restore) || !has(self.from) || self.from != ''attach'''
                  message: a restore from attach would restore nothing; remove from
                  fieldPath: .from
                - rule: '!has(self.paused) || self.mode != ''metadataOnly'''
                  message: 'has no use with mode: metadataOnly'
                  fieldPath: .paused
                - rule: '!has(self.skip) || self.mode != ''metadataOnly'''
                  message: 'has no use with mode: metadataOnly'
                  fieldPath: .skip
                - rule: '!has(self.pod) || self.mode != ''metadataOnly'''
                  message: 'has no use with mode: metadataOnly'
                  fieldPath: .pod
                - rule: '!has(self.lanes) || self.mode != ''metadataOnly'''
                  message: 'has no use with mode: metadataOnly'
                  fieldPath: .lanes
                - rule: '!has(self.maxBytesPerSecond) || self.mode != ''metadataOnly'''
                  message: 'has no use with mode: metadataOnly'
                  fieldPath: .maxBytesPerSecond
                - rule: '!has(self.from) || self.mode != ''metadataOnly'''
                  message: 'has no use with mode: metadataOnly'
                  fieldPath: .from
                - rule: has(self.restore) == has(oldSelf.restore) && (!has(self.restore) || self.restore == oldSelf.restore)
                  message: restore cannot change; create another ReplicationLink
              description: What is asked for. The operator never writes it.
            status:
              default:
                observedGeneration: -1
              description: What is observed.
              type: object
              properties:
                observedGeneration:
                  description: The generation that this status describes; -1 before the first.
                  type: integer
                  format: int64
                conditions:
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  description: Ready sums the resource up. Reconciling and Stalled appear only while true.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        description: Whether the condition is true.
                      reason:
                        type: string
                        description: The cause, in CamelCase.
                      message:
                        type: string
                        description: The cause and, where there is one, the cure.
                      observedGeneration:
                        type: integer
                        description: The generation of the resource that the condition describes.
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When `status` last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                enforced:
                  description: The operator's memory of its changes to the brokers, by which it notices that one has been undone.
                  type: array
                  items:
                    type: object
                    properties:
                      cluster:
                        type: string
                        description: The cluster.
                      kind:
                        type: string
                        enum:
                          - fence
                          - seal
                          - replicatorUsers
                          - clients
                          - applicationRights
                          - topicSettings
                        description: What is kept in force there.
                      wanted:
                        description: A digest of what is wanted.
                        type: string
                      sinceTime:
                        description: When that was first seen in force.
                        type: string
                        format: date-time
                      found:
                        description: A digest of the settings that were last seen in force.
                        type: string
                      doubtedTime:
                        description: When it first seemed undone, if a broker that was behind could explain that.
                        type: string
                        format: date-time
                      identity:
                        description: The identity of a fenced cluster.
                        type: string
                      excused:
                        description: On a rebuilt cluster, a digest of the rights that last appeared.
                        type: string
                      undone:
                        description: >-
                          Set for 15 minutes after something else has undone it, or until the annotation
                          `understudy.dev/dealt-with` is set to a time that is no earlier.
                        type: object
                        properties:
                          time:
                            type: string
                            format: date-time
                            description: When it was last seen undone.
                          count:
                            type: integer
                            minimum: 0
                            description: How many times it has been undone.
                            format: int64
                          intervalSeconds:
                            description: The time between the last two.
                            type: integer
                            minimum: 0
                            format: int64
                          subjects:
                            type: array
                            items:
                              type: string
                            description: Up to ten of the users or topics concerned.
                          found:
                            description: A digest of the settings that were found.
                            type: string
                        required:
                          - time
                          - count
                          - subjects
                    required:
                      - cluster
                      - kind
                rebuilds:
                  description: The last ten rebuilt clusters, newest first.
                  type: array
                  items:
                    type: object
                    properties:
                      time:
                        type: string
                        format: date-time
                        description: When the rebuilt cluster was accepted.
                      cluster:
                        type: string
                        description: The cluster that came back without its data.
                      lost:
                        type: string
                        description: The records that only that cluster had, as exactly as is known.
                    required:
                      - time
                      - cluster
                      - lost
                drills:
                  description: The last ten pause drills, newest first.
                  type: array
                  items:
                    type: object
                    properties:
                      reason:
                        type: string
                        description: From `spec.paused.reason`.
                      until:
                        type: string
                        format: date-time
                        description: From `spec.paused.until`, which identifies the drill.
                      startTime:
                        type: string
                        format: date-time
                        description: When copying was paused.
                      resumeTime:
                        description: When copying resumed.
                        type: string
                        format: date-time
                      endTime:
                        description: When the link had caught up, or the drill was cut short by a move.
                        type: string
                        format: date-time
                      resumedBecause:
                        description: >-
                          Why copying resumed. `headroom` means that records could have aged out, or that the headroom
                          was unknown.
                        type: string
                        enum:
                          - due
                          - headroom
                          - edit
                          - move
                      leastHeadroom:
                        description: The retention headroom on resuming.
                        type: string
                      lagRecords:
                        description: The lag on resuming.
                        type: integer
                        minimum: 0
                        format: int64
                      produceRate:
                        description: The rate at which records arrived on resuming, in records per second.
                        type: integer
                        minimum: 0
                        format: int64
                      capacity:
                        description: The link's capacity as it was stated before the catch-up, in records per second.
                        type: integer
                        minimum: 0
                        format: int64
                      predictedCatchUp:
                        description: 'The expected catch-up time: the pause × `produceRate` / (`capacity` − `produceRate`).'
                        type: string
                      catchUp:
                        description: How long the catch-up took, to within the few seconds between the replicators' reports.
                        type: string
                      lost:
                        description: Records dropped or skipped during the drill.
                        type: integer
                        minimum: 0
                        format: int64
                    required:
                      - reason
                      - until
                      - startTime
                mode:
                  description: '`spec.mode`, or `readReplica` where a bucket implies it.'
                  type: string
                  enum:
                    - standby
                    - readReplica
                    - activeActive
                    - metadataOnly
                direction:
                  description: 'The direction of copying: `a -> b` from the serving side to the other, or `a <-> b` for both ways.'
                  type: string
                unmatchedTopics:
                  description: >-
                    The patterns in `spec.topics` that match no topic on the serving side, at most 20. A topic that is
                    created later and matches one is copied.
                  type: array
                  items:
                    type: string
                clusters:
                  description: The Remote's clusters, kept so that the pods can be found without it.
                  type: array
                  items:
                    type: string
                state:
                  description: What the link is doing. Only `running` copies every partition.
                  type: string
                  enum:
                    - running
                    - metadataOnly
                    - restored
                    - paused
                    - starting
                    - sealed
                    - unknown
                    - throttled
                    - unavailable
                    - rejectedRecord
                    - recordTooLarge
                    - corruptSegment
                    - disconnected
                    - tlsFailed
                    - redirectRefused
                    - authFailed
                    - forbidden
                    - sourceMissing
                    - targetMissing
                    - sourceReplaced
                    - targetReplaced
                    - targetHasRemoteChildren
                    - destinationRefused
                    - nodeInsecure
                    - credentialUnreadable
                    - remoteMissing
                    - refused
                cause:
                  description: Why the link is in that state.
                  type: string
                topics:
                  description: The number of topics being copied.
                  type: integer
                  minimum: 0
                  format: int64
                groups:
                  description: The number of consumer groups whose positions are synced. Absent on a queue.
                  type: integer
                  minimum: 0
                  format: int64
                lagRecords:
                  description: >-
                    Records on the source that the target has not acknowledged. On Pulsar a producer's batch counts as
                    one. Absent if unknown.
                  type: integer
                  minimum: 0
                  format: int64
                lagSeconds:
                  description: >-
                    The age of the oldest record that the target has not acknowledged. When the source is a bucket, this
                    includes the bucket's own lag behind its origin. Absent if unknown.
                  type: integer
                  minimum: 0
                  format: int64
                dataAtRisk:
                  description: What a forced move would leave behind right now.
                  type: string
                dispatchBacklog:
                  description: Records that the source's nodes have acknowledged and not yet put in a partition, over all topics.
                  type: integer
                  minimum: 0
                  format: int64
                lastMeasured:
                  description: The last lag that was measured. It stays when the lag becomes unknown.
                  type: object
                  properties:
                    time:
                      type: string
                      format: date-time
                      description: When, by the operator's clock.
                    lagRecords:
                      type: integer
                      minimum: 0
                      description: The lag then, in records.
                      format: int64
                    lagSeconds:
                      type: integer
                      minimum: 0
                      description: The lag then, in seconds.
                      format: int64
                  required:
                    - time
                    - lagRecords
                    - lagSeconds
                silentSince:
                  description: When an overdue replicator last reported. Absent while all replicators report.
                  type: string
                  format: date-time
                sourceRetention:
                  description: >-
                    The source's shortest retention. Absent if a topic is capped by size, and where there are no
                    replicator pods.
                  type: string
                retentionHeadroom:
                  description: The least time that is left before a record that has not been copied ages out on the source.
                  type: string
                produceRate:
                  description: Records per second arriving on the source, over the last minute.
                  type: integer
                  minimum: 0
                  format: int64
                capacity:
                  description: Records per second that the link can copy.
                  type: integer
                  minimum: 0
                  format: int64
                capacityBasis:
                  description: >-
                    How `capacity` is known: `measured` during a catch-up in the last hour, or `estimated` from round
                    trips, which gives an upper bound.
                  type: string
                  enum:
                    - measured
                    - estimated
                chunkBytes:
                  description: >-
                    The current size limit of a write request. It is lowered when the network path breaks off large
                    uploads.
                  type: integer
                  minimum: 0
                  format: int64
                timeToCatchUp:
                  description: 'How long catching up would take: the lag divided by the spare capacity.'
                  type: string
                blocked:
                  description: The first ten records that were refused. Each blocks its own partition.
                  type: array
                  items:
                    type: object
                    properties:
                      topic:
                        type: string
                        minLength: 1
                        maxLength: 255
                        description: The record's topic.
                      partition:
                        type: integer
                        minimum: 0
                        description: The record's partition.
                        format: int64
                      offset:
                        type: integer
                        minimum: 0
                        description: The record's offset on the cluster that it is read from.
                        format: int64
                      reason:
                        type: string
                        description: Why the record was refused.
                    required:
                      - topic
                      - partition
                      - offset
                      - reason
                diverted:
                  description: The first hundred topics with diverted records that nobody has delivered or discarded yet.
                  type: array
                  items:
                    type: object
                    properties:
                      topic:
                        type: string
                        description: The topic that the records were written to.
                      heldIn:
                        type: string
                        description: The topic that contains them now. Each record keeps its partition number.
                      cluster:
                        type: string
                        description: The cluster on which to read that topic.
                      records:
                        description: How many records that topic contains. On a queue, this includes any that were consumed.
                        type: integer
                        minimum: 0
                        format: int64
                      compacted:
                        description: Set if delivering them would replace the current values of their keys.
                        type: boolean
                      state:
                        type: string
                        enum:
                          - filling
                          - held
                          - delivering
                          - removing
                        description: >-
                          In `held`, the records wait for a person to deliver or discard them. In `filling`, more may be
                          added.
                      id:
                        description: >-
                          Names exactly these records in `spec.diverted`. It changes when more are added, and with every
                          move.
                        type: string
                    required:
                      - topic
                      - heldIn
                      - cluster
                      - state
                overtaken:
                  description: The last ten stranded records that were delivered just after a newer record of the same key.
                  type: array
                  items:
                    type: object
                    properties:
                      topic:
                        type: string
                        minLength: 1
                        maxLength: 255
                        description: The record's topic.
                      partition:
                        type: integer
                        minimum: 0
                        description: The record's partition.
                        format: int64
                      offset:
                        type: integer
                        minimum: 0
                        description: The record's offset on the cluster that it is read from.
                        format: int64
                      cluster:
                        type: string
                        description: The cluster that it was delivered to.
                    required:
                      - topic
                      - partition
                      - offset
                      - cluster
                purges:
                  description: The first fifty purges on the source that have yet to be repeated on the target.
                  type: array
                  items:
                    type: object
                    properties:
                      topic:
                        type: string
                        description: The topic that was purged on the source.
                      records:
                        description: The most records that the target loses when the purge is repeated there.
                        type: integer
                        minimum: 0
                        format: int64
                      retention:
                        description: The source's new retention, if that is what purges the topic.
                        type: string
                      seenTime:
                        type: string
                        format: date-time
                        description: When the purge was first seen.
                      dueTime:
                        type: string
                        format: date-time
                        description: >-
                          When the purge is repeated on the target, unless a planned move or `spec.cancelPurges` comes
                          first.
                    required:
                      - topic
                      - seenTime
                      - dueTime
                records:
                  description: Counts of the records that were not simply copied.
                  type: object
                  properties:
                    restored:
                      description: Copied so far by a restore. Absent on any other link.
                      type: integer
                      minimum: 0
                      format: int64
                    stranded:
                      type: integer
                      minimum: 0
                      description: >-
                        Records that were found only on the standby, as after a forced move. This is the sum of
                        `delivered`, `diverted`, `lost`, `waiting` and `alreadyConsumed`.
                      format: int64
                    recovered:
                      type: integer
                      minimum: 0
                      description: Stranded, then delivered or diverted.
                      format: int64
                    delivered:
                      description: Stranded, then appended to their own topic.
                      type: integer
                      minimum: 0
                      format: int64
                    diverted:
                      description: Stranded, then put in a topic of diverted records, whatever became of them there.
                      type: integer
                      minimum: 0
                      format: int64
                    lost:
                      description: Stranded, and never recovered. They are also in `dropped` or `skipped`.
                      type: integer
                      minimum: 0
                      format: int64
                    overtaken:
                      description: Delivered, but a newer record of the same key arrived just before.
                      type: integer
                      minimum: 0
                      format: int64
                    alreadyConsumed:
                      type: integer
                      minimum: 0
                      description: Stranded on a queue, and not delivered because the old side's consumers had finished with them.
                      format: int64
                    waiting:
                      type: integer
                      minimum: 0
                      description: Stranded and still to be delivered.
                      format: int64
                    dropped:
                      type: integer
                      minimum: 0
                      description: 'Lost: aged out or unreadable before they were copied.'
                      format: int64
                    skipped:
                      type: integer
                      minimum: 0
                      description: 'Lost: given up through `spec.skip`.'
                      format: int64
                    replacedTopics:
                      type: integer
                      minimum: 0
                      description: >-
                        Topics given up through `acceptReplaced`, here or on a Cluster, each with an unknown number of
                        records.
                      format: int64
                    repaired:
                      description: Values and tombstones written to the standby so that a compacted topic agrees on both sides.
                      type: integer
                      minimum: 0
                      format: int64
                    keyless:
                      description: >-
                        Not copied, because they have no key and their topic has since become compacted. The broker's
                        log cleaner drops such records.
                      type: integer
                      minimum: 0
                      format: int64
                    expiredUnconsumed:
                      type: integer
                      minimum: 0
                      description: May have aged out on the source before they were consumed. Their copies are kept.
                      format: int64
                  required:
                    - stranded
                    - recovered
                    - alreadyConsumed
                    - waiting
                    - dropped
                    - skipped
                    - replacedTopics
                    - expiredUnconsumed
                directions:
                  description: >-
                    Each direction of an active-active link, starting with the one from `spec.source`. The other fields
                    of the status combine the two, and leave out the capacity and the time to catch up.
                  type: array
                  items:
                    type: object
                    properties:
                      direction:
                        description: >-
                          The direction of copying: `a -> b` from the serving side to the other, or `a <-> b` for both
                          ways.
                        type: string
                      state:
                        description: What the link is doing. Only `running` copies every partition.
                        type: string
                        enum:
                          - running
                          - metadataOnly
                          - restored
                          - paused
                          - starting
                          - sealed
                          - unknown
                          - throttled
                          - unavailable
                          - rejectedRecord
                          - recordTooLarge
                          - corruptSegment
                          - disconnected
                          - tlsFailed
                          - redirectRefused
                          - authFailed
                          - forbidden
                          - sourceMissing
                          - targetMissing
                          - sourceReplaced
                          - targetReplaced
                          - targetHasRemoteChildren
                          - destinationRefused
                          - nodeInsecure
                          - credentialUnreadable
                          - remoteMissing
                          - refused
                      cause:
                        description: Why the link is in that state.
                        type: string
                      lagRecords:
                        description: >-
                          Records on the source that the target has not acknowledged. On Pulsar a producer's batch
                          counts as one. Absent if unknown.
                        type: integer
                        minimum: 0
                        format: int64
                      lagSeconds:
                        description: >-
                          The age of the oldest record that the target has not acknowledged. When the source is a
                          bucket, this includes the bucket's own lag behind its origin. Absent if unknown.
                        type: integer
                        minimum: 0
                        format: int64
                      lastMeasured:
                        description: The last lag that was measured. It stays when the lag becomes unknown.
                        type: object
                        properties:
                          time:
                            type: string
                            format: date-time
                            description: When, by the operator's clock.
                          lagRecords:
                            type: integer
                            minimum: 0
                            description: The lag then, in records.
                            format: int64
                          lagSeconds:
                            type: integer
                            minimum: 0
                            description: The lag then, in seconds.
                            format: int64
                        required:
                          - time
                          - lagRecords
                          - lagSeconds
                      silentSince:
                        description: When an overdue replicator last reported. Absent while all replicators report.
                        type: string
                        format: date-time
                      records:
                        description: Counts of the records that were not simply copied.
                        type: object
                        properties:
                          restored:
                            description: Copied so far by a restore. Absent on any other link.
                            type: integer
                            minimum: 0
                            format: int64
                          stranded:
                            type: integer
                            minimum: 0
                            description: >-
                              Records that were found only on the standby, as after a forced move. This is the sum of
                              `delivered`, `diverted`, `lost`, `waiting` and `alreadyConsumed`.
                            format: int64
                          recovered:
                            type: integer
                            minimum: 0
                            description: Stranded, then delivered or diverted.
                            format: int64
                          delivered:
                            description: Stranded, then appended to their own topic.
                            type: integer
                            minimum: 0
                            format: int64
                          diverted:
                            description: Stranded, then put in a topic of diverted records, whatever became of them there.
                            type: integer
                            minimum: 0
                            format: int64
                          lost:
                            description: Stranded, and never recovered. They are also in `dropped` or `skipped`.
                            type: integer
                            minimum: 0
                            format: int64
                          overtaken:
                            description: Delivered, but a newer record of the same key arrived just before.
                            type: integer
                            minimum: 0
                            format: int64
                          alreadyConsumed:
                            type: integer
                            minimum: 0
                            description: >-
                              Stranded on a queue, and not delivered because the old side's consumers had finished with
                              them.
                            format: int64
                          waiting:
                            type: integer
                            minimum: 0
                            description: Stranded and still to be delivered.
                            format: int64
                          dropped:
                            type: integer
                            minimum: 0
                            description: 'Lost: aged out or unreadable before they were copied.'
                            format: int64
                          skipped:
                            type: integer
                            minimum: 0
                            description: 'Lost: given up through `spec.skip`.'
                            format: int64
                          replacedTopics:
                            type: integer
                            minimum: 0
                            description: >-
                              Topics given up through `acceptReplaced`, here or on a Cluster, each with an unknown
                              number of records.
                            format: int64
                          repaired:
                            description: >-
                              Values and tombstones written to the standby so that a compacted topic agrees on both
                              sides.
                            type: integer
                            minimum: 0
                            format: int64
                          keyless:
                            description: >-
                              Not copied, because they have no key and their topic has since become compacted. The
                              broker's log cleaner drops such records.
                            type: integer
                            minimum: 0
                            format: int64
                          expiredUnconsumed:
                            type: integer
                            minimum: 0
                            description: May have aged out on the source before they were consumed. Their copies are kept.
                            format: int64
                        required:
                          - stranded
                          - recovered
                          - alreadyConsumed
                          - waiting
                          - dropped
                          - skipped
                          - replacedTopics
                          - expiredUnconsumed
                verification:
                  description: The last run of `kubectl understudy verify`.
                  type: object
                  properties:
                    request:
                      type: string
                      description: A digest of the annotation that asked for it.
                    result:
                      description: Absent while it is under way.
                      type: string
                      enum:
                        - different
                        - unknown
                        - same
                    message:
                      description: What it is doing or waiting for.
                      type: string
                    direction:
                      description: The link's direction when it began.
                      type: string
                    flow:
                      description: The link's flow when it began. A move ends the verification.
                      type: integer
                      minimum: 0
                      format: int64
                    sample:
                      description: How many of each partition's newest records it compares. Absent for all.
                      type: integer
                      minimum: 0
                      format: int64
                    startTime:
                      type: string
                      format: date-time
                      description: When it began.
                    heardTime:
                      description: When the verifier's pod last reported.
                      type: string
                      format: date-time
                    heardVersion:
                      description: Identifies that report.
                      type: integer
                      minimum: 0
                      format: int64
                    endTime:
                      description: When it ended.
                      type: string
                      format: date-time
                    compared:
                      description: Its progress.
                      type: object
                      properties:
                        percent:
                          type: integer
                          minimum: 0
                          description: How far the reading has got.
                          format: int64
                        partitions:
                          type: integer
                          minimum: 0
                          description: The partitions that have been compared.
                          format: int64
                        records:
                          type: integer
                          minimum: 0
                          description: The records that have been read, on both sides together.
                          format: int64
                        positions:
                          type: integer
                          minimum: 0
                          description: The groups' positions that have been compared, one for each group and partition.
                          format: int64
                      required:
                        - percent
                        - partitions
                        - records
                        - positions
                    leftOut:
                      description: What is on one side only for a good reason, or was not asked for.
                      type: object
                      properties:
                        outsideSample:
                          description: Offsets on the serving side that are older than the sample.
                          type: integer
                          minimum: 0
                          format: int64
                        positionsOutsideSample:
                          description: Positions among those offsets.
                          type: integer
                          minimum: 0
                          format: int64
                        beforeLink:
                          description: 'Offsets from before the link, which `from: attach` or `adopt` leave alone.'
                          type: integer
                          minimum: 0
                          format: int64
                        expired:
                          description: Offsets whose records the other side has since expired or purged.
                          type: integer
                          minimum: 0
                          format: int64
                        diverted:
                          description: Stranded records that were found in a topic of diverted records.
                          type: integer
                          minimum: 0
                          format: int64
                        dealtWith:
                          description: Records taken for diverted ones that were since delivered or discarded.
                          type: integer
                          minimum: 0
                          format: int64
                        repeated:
                          description: Second copies that a move left.
                          type: integer
                          minimum: 0
                          format: int64
                        keyless:
                          description: Records without a key in a compacted topic.
                          type: integer
                          minimum: 0
                          format: int64
                    notes:
                      description: What else it did not set out to compare.
                      type: array
                      items:
                        type: string
                    findings:
                      description: The first hundred findings, differences first. Only one stays once the request is removed.
                      type: array
                      items:
                        type: object
                        properties:
                          result:
                            type: string
                            enum:
                              - different
                              - unknown
                            description: '`unknown` means that no comparison could be made.'
                          kind:
                            type: string
                            enum:
                              - missing
                              - changed
                              - doubled
                              - extra
                              - keyDiffers
                              - positionAhead
                              - positionMissing
                              - setting
                              - right
                              - positionBehind
                              - notCopiedYet
                              - notCompared
                            description: What was found.
                          topic:
                            description: The topic concerned.
                            type: string
                          partition:
                            description: The partition concerned.
                            type: integer
                            minimum: 0
                            format: int64
                          group:
                            description: The consumer group concerned.
                            type: string
                          cluster:
                            description: The cluster on which `offset` is.
                            type: string
                          offset:
                            description: The first record concerned, or the group's position.
                            type: integer
                            minimum: 0
                            format: int64
                          records:
                            description: How many records or keys of the partition are concerned.
                            type: integer
                            minimum: 0
                            format: int64
                          message:
                            type: string
                            description: The finding, in words. It never contains a key or a value.
                        required:
                          - result
                          - kind
                          - message
                    moreFindings:
                      description: How many findings are not listed.
                      type: integer
                      minimum: 0
                      format: int64
                    partitions:
                      description: >-
                        The first 2,000 partitions, worst first. They stay until the request is removed, at most 5
                        minutes.
                      type: array
                      items:
                        type: object
                        properties:
                          topic:
                            type: string
                            description: The topic.
                          partition:
                            type: integer
                            minimum: 0
                            description: The partition.
                            format: int64
                          result:
                            type: string
                            enum:
                              - different
                              - unknown
                              - same
                            description: Whether its records, or a compacted topic's values, agree.
                          source:
                            description: What the serving side has. Absent if it could not be read.
                            type: object
                            properties:
                              records:
                                type: integer
                                minimum: 0
                                description: The records that were compared. Of a compacted topic, those that were read.
                                format: int64
                              hash:
                                description: >-
                                  A hash of those records in any order, with a secret salt for this run. Absent for a
                                  compacted topic.
                                type: string
                            required:
                              - records
                          target:
                            description: What the other side has.
                            type: object
                            properties:
                              records:
                                type: integer
                                minimum: 0
                                description: The records that were compared. Of a compacted topic, those that were read.
                                format: int64
                              hash:
                                description: >-
                                  A hash of those records in any order, with a secret salt for this run. Absent for a
                                  compacted topic.
                                type: string
                            required:
                              - records
                        required:
                          - topic
                          - partition
                          - result
                    needsCleanup:
                      description: Set until the verifier's pod and users are gone.
                      type: boolean
                  required:
                    - request
                    - startTime
                topicReport:
                  description: The answer to `kubectl understudy status --topics`. Its lists stay for at most 30 s.
                  type: object
                  properties:
                    request:
                      type: string
                      description: A digest of the annotation that asked for it.
                    askedTime:
                      type: string
                      format: date-time
                      description: When the operator saw the request.
                    time:
                      description: When the report was made.
                      type: string
                      format: date-time
                    topics:
                      description: The topics, worst first.
                      type: array
                      items:
                        type: object
                        properties:
                          topic:
                            type: string
                            description: The topic.
                          from:
                            type: string
                            description: The cluster that it is copied from.
                          lagRecords:
                            description: Its records that are not known to be on the other side. Absent if unknown.
                            type: integer
                            minimum: 0
                            format: int64
                          lagSeconds:
                            description: The most that the oldest of them has waited. Absent if unknown.
                            type: integer
                            minimum: 0
                            format: int64
                          stranded:
                            description: Its records that only the other side has, and that are still to be recovered.
                            type: integer
                            minimum: 0
                            format: int64
                          problem:
                            description: Why it is not being copied, or cannot be measured.
                            type: string
                        required:
                          - topic
                          - from
                    positions:
                      description: Each group's position by topic, worst first.
                      type: array
                      items:
                        type: object
                        properties:
                          group:
                            type: string
                            description: The consumer group.
                          topic:
                            type: string
                            description: A topic that it reads.
                          source:
                            description: Where it is on the serving side.
                            type: object
                            properties:
                              unread:
                                description: The offsets from the position to the end, over all partitions. Absent if unknown.
                                type: integer
                                minimum: 0
                                format: int64
                              offsets:
                                description: The position in each partition, or -1 where there is none.
                                type: array
                                items:
                                  type: integer
                                  format: int64
                          target:
                            description: Where it would resume on the other side.
                            type: object
                            properties:
                              unread:
                                description: The offsets from the position to the end, over all partitions. Absent if unknown.
                                type: integer
                                minimum: 0
                                format: int64
                              offsets:
                                description: The position in each partition, or -1 where there is none.
                                type: array
                                items:
                                  type: integer
                                  format: int64
                          problem:
                            description: Why it might not resume there.
                            type: string
                        required:
                          - group
                          - topic
                          - source
                          - target
                    moreTopics:
                      description: How many topics there was no room for.
                      type: integer
                      minimum: 0
                      format: int64
                    morePositions:
                      description: How many positions there was no room for.
                      type: integer
                      minimum: 0
                      format: int64
                    unknown:
                      description: What could not be read.
                      type: array
                      items:
                        type: string
                  required:
                    - request
                    - askedTime
          required:
            - spec
          description: Keeps a live copy of topics on the other cluster of a Remote.

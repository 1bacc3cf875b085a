name: forced-deletion-leaks-member
question: Can a quorum queue that was deleted during a partition never be declared again?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/issues/17137. A deletion that cannot reach the queue's members
  removes its record all the same, and reports success. The member that was cut off runs on, and each later declaration
  on its node fails on it. It shows on 4.2.5 and 4.3.6. The scenario passes while the bug is there.
bug:
  seenOn: [4.2.5, 4.3.6]
  queueType: quorum
  report: https://github.com/rabbitmq/rabbitmq-server/issues/17137
  symptoms:
    - check: health
      finding: member-left-over
      log:
        - "Could not delete quorum 'queue '{queue}' * Attempting force delete"
        - "Force delete of {'*_{queue}',* failed"
# The deletion waits until Erlang gives the node up, which by default takes a minute.
cluster: { rabbitmq: 4.2.5, config: { net_ticktime: 4 } }
queues:
  jobs: { type: quorum, node: n3, members: 1 }
steps:
  - publish: { to: jobs, count: 5, via: n3 }
  - isolate: n3
  - delete: { queue: jobs, via: n1 }
  - heal
  - expect: { absent: { queues: jobs }, within: 30s }
  - declare: { queue: jobs }
    refused: cluster_not_formed
outcome:
  jobs: { queue: gone }
health:
  - { id: member-left-over, queue: jobs, node: n3 }

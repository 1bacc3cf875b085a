name: deletion-fails-publishes
question: Can the deletion of one quorum queue fail publishes that another queue has taken?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/issues/15333, fixed in 4.2.5. A quorum queue stops before its
  bindings are removed. What an exchange routes to it meanwhile is nacked, or crashes the publisher's channel. The other
  queues keep their copies, so a publisher that tries again makes duplicates. It shows on 3.13.7, and is gone on 4.2.5
  and 4.3.6. The scenario passes while the bug is there.
bug:
  seenOn: [3.13.7]
  goneFrom: [4.2.5]
  queueType: quorum
  report: https://github.com/rabbitmq/rabbitmq-server/issues/15333
cluster: { nodes: 1, rabbitmq: 3.13.7 }
queues:
  orders: { type: quorum }
  audit: { type: quorum, copies: 10 }
bindings:
  - { exchange: amq.fanout, queue: orders }
  - { exchange: amq.fanout, queue: audit }
steps:
  - publish: { to: orders, exchange: amq.fanout, rate: 300 }
  - sleep: 500ms
  - delete: audit
  - sleep: 500ms
outcome:
  orders: { refused: some, recovered: some }
  audit: { queue: gone }

name: stream-consumer-hangs
question: Can a stream's consumer stop receiving, and never be told?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/issues/11915, fixed in 4.0.0. A consumer of AMQP 0-9-1 reads the
  replica on its own node. When that replica is removed, the broker does not cancel the consumer, which waits for good.
  It shows on 3.13.7, and is gone on 4.3.6. The scenario passes while the bug is there.
bug:
  seenOn: [3.13.7]
  goneFrom: [4.0.0]
  queueType: stream
  report: https://github.com/rabbitmq/rabbitmq-server/issues/11915
cluster: { nodes: 2, rabbitmq: 3.13.7 }
queues:
  events: { type: stream, node: n1 }
steps:
  - consume: { from: events, via: n2, stayAfterCancel: true }
  - publish: { to: events, count: 20, via: n1 }
  - ctl: { node: n1, run: [rabbitmq-streams, delete_replica, events, rabbit@n2] }
  - publish: { to: events, count: 20, via: n1 }
outcome:
  events: { confirmed: all, lost: none }
health:
  - { id: consumer-stuck, queue: events, node: n2 }

name: nack-not-counted
question: From 4.3 on, does a quorum queue drop a message that is nacked and requeued again and again?
description: >-
  No. The limit of 20 is still the default, but a basic.nack no longer counts towards it, so after a hundred deliveries
  the message is still there and its dead-letter queue is empty.
when: { rabbitmq: ">=4.3" }
cluster: { nodes: 1 }
queues:
  guarded: { type: quorum, deadLetter: dead }
  dead: { type: quorum }
steps:
  - publish: { to: guarded, count: 1 }
  - consume: { from: guarded, reply: requeue, count: 100 }
  - expect: { depth: guarded, is: 1 }
  - expect: { depth: dead, is: 0 }
outcome:
  guarded: { lost: none, discarded: none, redelivered: some }

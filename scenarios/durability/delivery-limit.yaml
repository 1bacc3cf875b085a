name: delivery-limit
question: Does a quorum queue drop a message that is requeued again and again?
description: >-
  From 4.0 on it does, by default after 20 redeliveries. Without a dead-letter queue the confirmed message is lost.
  From 4.3 on a nack no longer counts towards the limit.
when: { rabbitmq: ">=4.0 <4.3" }
cluster: { nodes: 1 }
queues:
  bare: { type: quorum }
  guarded: { type: quorum, deadLetter: dead }
  dead: { type: quorum }
steps:
  - publish: { to: [bare, guarded], count: 1 }
  - consume: { from: [bare, guarded], reply: requeue }
  - expect: { depth: [bare, guarded], is: 0 }
  - expect: { depth: dead, is: 1 }
outcome:
  bare: { lost: all, redelivered: 20 }
  guarded: { lost: none, discarded: all, redelivered: 20 }
  dead: { lost: none }

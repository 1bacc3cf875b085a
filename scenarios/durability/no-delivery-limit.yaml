name: no-delivery-limit
question: Before 4.0, does a quorum queue keep a message that is requeued again and again?
description: >-
  There is no default limit, so after a hundred deliveries the message is still there.
when: { rabbitmq: "<4.0" }
cluster: { nodes: 1 }
queues:
  bare: { type: quorum }
steps:
  - publish: { to: bare, count: 1 }
  - consume: { from: bare, reply: requeue, count: 100 }
  - expect: { depth: bare, is: 1 }
outcome:
  bare: { lost: none, redelivered: some }

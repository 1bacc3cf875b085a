name: boot-fails-under-khepri
question: Can a non-durable queue keep its node from booting?
description: >-
  Yes, under Khepri: https://github.com/rabbitmq/rabbitmq-server/pull/13381, fixed in 4.0.7. A booting node deletes its
  non-durable queues, and for one with a binding it looks up the exchange's type in a registry that has not yet started.
  It shows on 4.0.5, and is gone on 4.1.3. The scenario passes while the bug is there.
bug:
  seenOn: [4.0.5]
  goneFrom: [4.0.7]
  report: https://github.com/rabbitmq/rabbitmq-server/pull/13381
  symptoms:
    - { check: exit, log: ["args: [rabbit_registry,{exchange,"] }
cluster: { nodes: 1, rabbitmq: 4.0.5, metadataStore: khepri }
queues:
  orders: { type: classic }
  replies: { type: classic, durable: false }
exchanges:
  answers: { type: direct }
bindings:
  - { exchange: answers, queue: replies, routingKey: a }
steps:
  - publish: { to: orders, count: 10 }
  - restart: n1
    bootFails: rabbit_registry
outcome:
  orders: { lost: none }
  replies: { queue: gone }

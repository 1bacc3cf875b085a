name: dead-letter-nowhere
question: What happens to a dead letter that its exchange cannot route?
description: >-
  It is dropped, and nobody is told. The broker takes a dead-letter exchange that does not exist, and a dead letter
  keeps its routing key unless its queue sets another.
cluster: { nodes: 1 }
queues:
  no-exchange: { type: quorum, arguments: { x-dead-letter-exchange: missing }, deadLetter: dead-a }
  no-route: { type: quorum, arguments: { x-dead-letter-exchange: failed }, deadLetter: dead-b }
  routed:
    { type: quorum, arguments: { x-dead-letter-exchange: failed, x-dead-letter-routing-key: c }, deadLetter: dead-c }
  dead-a: { type: quorum }
  dead-b: { type: quorum }
  dead-c: { type: quorum }
exchanges:
  failed: { type: direct }
bindings:
  - { exchange: failed, queue: dead-b, routingKey: b }
  - { exchange: failed, queue: dead-c, routingKey: c }
steps:
  - publish: { to: [no-exchange, no-route, routed], count: 100 }
  - consume: { from: [no-exchange, no-route, routed], reply: reject, count: 100 }
  - expect: { depth: dead-c, is: 100 }
outcome:
  dead-a: { lost: all }
  dead-b: { lost: all }
  dead-c: { lost: none }

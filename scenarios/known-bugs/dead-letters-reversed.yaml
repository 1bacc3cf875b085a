name: dead-letters-reversed
question: Can a quorum queue dead-letter its newer messages before its older ones?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/pull/14926, fixed in 4.2.1. When a length limit pushes out several
  messages at once, they reach the dead-letter queue newest first. It shows on 4.0.5 and 4.1.3, and is gone on 4.2.5.
  The scenario passes while the bug is there.
bug:
  seenOn: [4.0.5, 4.1.3]
  goneFrom: [4.2.1]
  queueType: quorum
  report: https://github.com/rabbitmq/rabbitmq-server/pull/14926
cluster: { nodes: 1, rabbitmq: 4.1.3 }
queues:
  work: { type: quorum, deadLetter: dead }
  # This queue has room for half of the dead letters and passes on those that came first, which shows their order.
  dead: { type: classic, arguments: { x-max-length: 50 }, deadLetter: came-first }
  came-first: { type: classic }
steps:
  - publish: { to: work, count: 50 }
    as: older
  - publish: { to: work, count: 50 }
    as: newer
  - publish: { to: work, count: 10 }
  - policy: { name: limit, pattern: ^work$, definition: { max-length: 10 } }
  - expect: { depth: [dead, came-first], is: 50 }
outcome:
  work: { lost: none, discarded: 100 }
  dead:
    lost: none
    from:
      older: { discarded: none }
      newer: { discarded: all }
  came-first: { lost: none }

name: policy-priority
question: When several policies match a queue, which of their keys apply?
description: >-
  Those of one policy alone: the highest in priority of those whose keys all suit the queue's type. One key for another
  type turns the whole policy off for that queue. An operator policy caps the winner.
cluster: { nodes: 1 }
queues:
  shadowed: { type: classic }
  lazy-classic: { type: classic }
  lazy-quorum: { type: quorum }
  capped: { type: classic }
policies:
  - { name: low, pattern: ^shadowed$, priority: 1, definition: { max-length: 10, overflow: reject-publish } }
  - { name: high, pattern: ^shadowed$, priority: 2, definition: { dead-letter-exchange: amq.fanout } }
  - { name: lazy, pattern: ^lazy-, definition: { queue-mode: lazy, max-length: 10, overflow: reject-publish } }
  - { name: roomy, pattern: ^capped$, definition: { max-length: 50, overflow: reject-publish } }
  - { name: cap, pattern: ^capped$, operator: true, definition: { max-length: 10 } }
steps:
  - publish: { to: [shadowed, lazy-classic, lazy-quorum, capped], count: 100 }
outcome:
  shadowed: { confirmed: all }
  lazy-classic: { confirmed: 10 }
  lazy-quorum: { confirmed: all }
  capped: { confirmed: 10 }

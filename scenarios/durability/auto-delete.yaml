name: auto-delete
question: Does a durable auto-delete queue outlive its consumer's connection?
description: >-
  It does not. When its last consumer goes, for whatever reason, it is deleted with its persistent, confirmed messages.
cluster: { nodes: 1 }
queues:
  auto-delete: { type: classic, autoDelete: true }
  plain: { type: classic }
steps:
  - publish: { to: [auto-delete, plain], count: 100 }
  - consume: { from: [auto-delete, plain], reply: never }
    as: worker
  - expect: { depth: [auto-delete, plain], is: 100 }
  - end: worker
  - expect: { absent: { queues: auto-delete } }
outcome:
  auto-delete: { queue: gone, lost: all }
  plain: { lost: none }

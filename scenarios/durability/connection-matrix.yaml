name: connection-matrix
question: What is lost when only the connections drop?
description: >-
  The restart matrix again, with every connection closed and the broker left running. Only the exclusive queue goes,
  so a test that merely reconnects proves nothing about durability.
cluster:
  nodes: 1
  config: { deprecated_features.permit.transient_nonexcl_queues: true }
queues:
  durable: { type: classic }
  durable-transient: { type: classic }
  durable-mixed: { type: classic }
  lazy-transient: { type: classic, arguments: { x-queue-mode: lazy } }
  not-durable: { type: classic, durable: false }
  quorum: { type: quorum }
  exclusive: { type: classic, durable: false, exclusive: true }
steps:
  - publish: { to: [durable, durable-mixed, not-durable, quorum, exclusive], count: 100 }
    as: persistent
  - publish:
      { to: [durable-transient, durable-mixed, lazy-transient, not-durable, quorum], count: 100, persistent: false }
    as: transient
  - expect: { depth: [durable, durable-transient, lazy-transient, exclusive], is: 100 }
  - expect: { depth: [durable-mixed, not-durable, quorum], is: 200 }
  - disconnect: n1
  - expect: { absent: { queues: exclusive } }
outcome:
  exclusive: { queue: gone, lost: all }

name: kill-matrix
question: Which queues and confirmed messages outlive a kill -9?
description: >-
  The restart matrix again, with the broker killed. A kill leaves the kernel's page cache alone, so this says nothing
  about a power cut.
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
  - kill: n1
  - start: n1
outcome:
  durable: { lost: none }
  durable-transient: { lost: all }
  durable-mixed: { from: { persistent: { lost: none }, transient: { lost: all } } }
  lazy-transient: { lost: all }
  not-durable: { queue: gone, lost: all }
  quorum: { from: { persistent: { lost: none }, transient: { lost: none } } }
  exclusive: { queue: gone, lost: all }

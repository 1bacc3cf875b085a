name: careful-publisher
question: Does a publisher that waits for confirms and retries lose nothing, and at what price?
description: >-
  The same faults as in naive-publisher. Nothing is lost. A confirm that came too late makes a duplicate.
queues:
  orders: { type: quorum, node: n1 }
steps:
  - client: { run: [node, careful-publisher.js], cwd: ../../examples/clients, to: orders }
    as: checkout
  - sleep: 1s
  - pause: n1
  - sleep: 2500ms
  - resume: n1
  - expect: { working: checkout }
  - pause: n1
  - sleep: 1s
  - kill: n1
  - expect: { working: checkout }
outcome:
  orders: { lost: none, duplicated: some }

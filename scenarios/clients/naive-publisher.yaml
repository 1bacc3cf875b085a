name: naive-publisher
question: Does a quorum queue keep the messages of a publisher that reconnects, and waits for no confirms?
description: >-
  The publisher's node freezes and thaws, then freezes and dies. What was written to its socket meanwhile is gone, though
  the publisher took it to be sent.
queues:
  orders: { type: quorum, node: n1 }
steps:
  - client: { run: [node, naive-publisher.js], cwd: ../../examples/clients, to: orders }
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
  orders: { lost: some }

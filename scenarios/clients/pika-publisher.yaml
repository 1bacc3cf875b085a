name: pika-publisher
question: Does a Python publisher on pika, with confirms, fail over with nothing lost?
description: Its node, which leads the queue, is killed. It sends the unconfirmed message again through the next.
when: { succeeds: [python3, -c, import pika] }
queues:
  orders: { type: quorum, node: n1 }
steps:
  - client: { run: [python3, pika_publisher.py], cwd: ../../examples/clients, to: orders }
    as: checkout
  - sleep: 1s
  - kill: n1
  - sleep: 1s
  - expect: { working: checkout }
outcome:
  orders: { lost: none }

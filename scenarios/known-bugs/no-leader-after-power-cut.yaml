name: no-leader-after-power-cut
question: Can a new quorum queue stay without a leader after a power cut, though all its members run?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/issues/15725. A node saves its list of members only some time after a
  queue is declared. If all nodes lose power before that, each starts a new, empty member, and none of those calls an
  election. The messages that were confirmed cannot be read. It shows on 4.2.5. From 4.3.0 on they do call one, and the
  messages are lost in silence, as in new-queue-loses-messages. The scenario passes while the bug is there.
bug:
  seenOn: [4.2.5]
  goneFrom: [4.3.0]
  queueType: quorum
  report: https://github.com/rabbitmq/rabbitmq-server/issues/15725
  symptoms:
    - check: health
      finding: no-leader
      faults: [powerCut]
      log: ["configured member of queue '{queue}' * Context: name_not_registered"]
    - check: queue
      faults: [powerCut]
      log: ["configured member of queue '{queue}' * Context: name_not_registered"]
cluster: { rabbitmq: 4.2.5 }
queues:
  fresh: { type: quorum, atStart: false }
steps:
  - declare: { queue: fresh }
  - publish: { to: fresh, count: 20, via: n1 }
  - powerCut: all
  - start: all
outcome:
  fresh: { confirmed: all, queue: unreadable }
health:
  - { id: no-leader, queue: fresh }

name: new-queue-loses-messages
question: Can a quorum queue that was just declared lose its confirmed messages in a power cut?
description: >-
  Yes. A node saves its list of quorum queue members only a moment after a declaration. After a power cut it starts a
  new, empty member in place of one that is not on the list. The queue then serves, and the cluster looks whole. It
  shows on 4.3.6. On 4.2.5 the queue gets no leader instead, as in no-leader-after-power-cut. The scenario passes while
  the bug is there.
bug:
  seenOn: [4.3.6]
  queueType: quorum
  symptoms:
    - check: lost
      cause: unknown
      faults: [powerCut]
      log: ["configured member of queue '{queue}' * Context: name_not_registered"]
when: { rabbitmq: ">=4.3" }
cluster: { nodes: 1, rabbitmq: "4.3" }
queues:
  fresh: { type: quorum, atStart: false }
steps:
  - declare: { queue: fresh }
  - publish: { to: fresh, count: 20 }
  - powerCut: all
  - start: all
outcome:
  fresh: { confirmed: all, lost: all }

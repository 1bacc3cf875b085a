name: full-queue-drops-at-boot
question: Can a classic queue with reject-publish drop confirmed messages when its node restarts?
description: >-
  Yes. A queue that starts applies its length limit before its overflow setting, and so drops its oldest messages as if
  it had drop-head. A full queue goes over its limit when a consumer's unacked messages return to it. No upstream report
  was found, so docs/bugs/full-queue-drops-at-boot.md describes it. It shows on 3.13.7, 4.2.5 and 4.3.6, and is not gone
  on any version that has been run. The scenario passes while the bug is there.
bug:
  seenOn: [3.13.7, 4.2.5, 4.3.6]
  queueType: classic
cluster: { nodes: 1, rabbitmq: 4.2.5 }
queues:
  restarted: { type: classic, arguments: { x-max-length: 10, x-overflow: reject-publish } }
  # This queue is treated alike, but is read before the restart. It shows that going over the limit drops nothing.
  read-first: { type: classic, arguments: { x-max-length: 10, x-overflow: reject-publish } }
steps:
  - publish: { to: [restarted, read-first], count: 10 }
    as: older
  - consume: { from: [restarted, read-first], reply: never, prefetch: 10 }
    as: slow
  - sleep: 2s
  # Unacked messages do not count towards the limit, so there is room for ten more.
  - publish: { to: [restarted, read-first], count: 10 }
    as: newer
  - end: slow
  - expect: { depth: [restarted, read-first], is: 20 }
  - consume: { from: read-first, count: 20 }
  - restart: n1
  - expect: { depth: restarted, is: 10 }
outcome:
  restarted:
    from:
      older: { confirmed: all, lost: all }
      newer: { confirmed: all, lost: none }
  read-first: { confirmed: 20, lost: none }

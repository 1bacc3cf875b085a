name: unreadable-after-upgrade
question: Can a quorum queue confirm messages that can then not be read?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/issues/17199. The last 3.13 member of a queue is removed while its
  node is down, in the middle of an upgrade. The queue goes on confirming, and every consumer is refused. It shows in an
  upgrade from 3.13.7 to 4.2.5. The same steps leave the queue sound in an upgrade from 4.2.5 to 4.3.6, which does not
  show that the bug is fixed, as that has no 3.13 member. The scenario passes while the bug is there.
bug:
  seenOn: [3.13.7, 4.2.5]
  queueType: quorum
  report: https://github.com/rabbitmq/rabbitmq-server/issues/17199
  symptoms:
    - { check: queue, log: ["queue '{queue}' in vhost *{function_clause,[{rabbit_fifo_v3,update_consumer,"] }
    - check: health
      finding: no-leader
      log: ["queue '{queue}' in vhost *{function_clause,[{rabbit_fifo_v3,update_consumer,"]
    - check: health
      finding: member-down
      log: ["queue '{queue}' in vhost *{function_clause,[{rabbit_fifo_v3,update_consumer,"]
    - check: health
      finding: supervisor-gave-up
      log: ["queue '{queue}' in vhost *{function_clause,[{rabbit_fifo_v3,update_consumer,"]
cluster: { rabbitmq: 3.13.7 }
queues:
  victim: { type: quorum }
  neighbour: { type: quorum }
steps:
  - ctl: { node: n1, run: [rabbitmqctl, enable_feature_flag, all] }
  - upgrade: { node: [n1, n2], to: 4.2.5 }
  - stop: n3
  - ctl: { node: n1, run: [rabbitmq-queues, delete_member, victim, rabbit@n3] }
  - upgrade: { node: n3, to: 4.2.5 }
  - ctl: { node: n1, run: [rabbitmqctl, enable_feature_flag, all] }
  - publish: { to: [victim, neighbour], count: 100 }
outcome:
  victim: { queue: unreadable, confirmed: all }
  neighbour: { queue: present, lost: none }

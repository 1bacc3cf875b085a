name: stuck-consumer
question: How does a stream's consumer go on after the replica on its node was removed?
description: >-
  After https://github.com/rabbitmq/rabbitmq-server/issues/11915. The consumer is not told, and waits for good. It needs
  a replica on its node again, and a new connection.
cluster: { nodes: 2, rabbitmq: 3.13.7 }
queues:
  events: { type: stream, node: n1 }
steps:
  - consume: { from: events, via: n2 }
  - publish: { to: events, count: 20, via: n1 }
  - ctl: { node: n1, run: [rabbitmq-streams, delete_replica, events, rabbit@n2] }
  - publish: { to: events, count: 20, via: n1 }
  - expect: { finding: consumer-stuck, queue: events, node: n2 }
  - ctl: { node: n1, run: [rabbitmq-streams, add_replica, --vhost, /, events, rabbit@n2] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n2, close_all_connections, --global, repair] }
  - publish: { to: events, count: 20, via: n1 }
  - expect: { cluster: whole }
outcome:
  events: { confirmed: all, lost: none, skipped: none }

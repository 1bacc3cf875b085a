name: stuck-publisher
question: How does a publisher go on whose channel no longer answers?
description: >-
  The channel's process is suspended, which stands in for a channel that waits for a leader in vain. The connection stays
  open, and the queue is sound.
cluster: { nodes: 1 }
queues:
  orders: { type: quorum }
steps:
  - publish: { to: orders, rate: 10 }
  - expect: { available: orders }
  - ctl: { node: n1, run: [rabbitmqctl, eval, "[sys:suspend(Channel) || Channel <- rabbit_channel:list_local()]."] }
  - expect: { finding: publisher-stuck, queue: orders }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n1, close_all_connections, --global, repair] }
  - expect: { available: orders, within: 60s }
  - expect: { cluster: whole }
outcome:
  orders: { lost: none }

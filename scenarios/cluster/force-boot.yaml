name: force-boot
question: What is lost when a node that stopped early is forced to boot first?
description: >-
  n2 gets the mark that "rabbitmqctl force_boot" leaves, as a chart's "forceBoot" gives it to every pod. So it does not
  wait for n1, which knows of a newer queue. n1 then takes n2's metadata, and that queue is gone with its messages.
  Khepri ignores the mark.
cluster: { nodes: 2, metadataStore: mnesia }
queues:
  older: { type: classic, node: n2 }
  newer: { type: classic, node: n1, atStart: false }
steps:
  - publish: { to: older, rate: 20, via: n2 }
  - ctl: { node: n2, run: [rabbitmqctl, eval, "rabbit_db:force_load_on_next_boot()."] }
  - stop: n2
  - declare: { queue: newer }
  - publish: { to: newer, count: 100, via: n1 }
  - stop: n1
  - start: n2
  - expect: { available: older, within: 60s }
  - start: n1
outcome:
  older: { lost: none }
  newer: { queue: gone, confirmed: all, lost: all }

name: maintenance
question: What do clients see when a quorum queue's leader is put into maintenance mode?
description: >-
  This is what "rabbitmq-upgrade drain" does before an upgrade. The node hands its queues over, closes its connections and
  takes no new ones.
queues:
  orders: { type: quorum, node: n1 }
steps:
  - publish: { to: orders, rate: 100 }
  - sleep: 1s
  - drain: { leader: orders }
    as: drained
  - expect: { newLeader: orders }
  - expect: { shutOut: orders, via: drained }
  - expect: { available: orders, via: { except: drained } }
  - relieve: drained
  - expect: { available: orders }

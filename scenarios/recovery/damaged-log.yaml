name: damaged-log
question: How does a node come back that does not boot, because its write-ahead log has wrong bytes?
description: >-
  RabbitMQ refuses a log whose checksum is wrong anywhere but in its last entry. The node's folder "quorum" is removed, and
  each member starts empty and copies from its leader. That is safe only while the other members have a majority.
queues:
  orders: { type: quorum, node: n3 }
steps:
  - publish: { to: orders, count: 50, size: 20000, via: n1 }
  - expect: { cluster: whole }
  - kill: n3
  - corrupt: { node: n3, file: wal, bytes: 4 }
  - start: n3
    bootFails: wal_checksum_validation_failure
  - expect: { finding: member-down, queue: orders, node: n3 }
  - wipeMember: { node: n3 }
  - start: n3
  - expect: { cluster: whole }
  - expect: { members: orders, are: 3 }
  - consume: { from: orders, count: 50, via: n3 }
outcome:
  orders: { confirmed: all, lost: none }

name: damaged-member-stays-down
question: Does a quorum queue's member stay down because of a few wrong bytes, though its leader has a sound copy?
description: >-
  Yes, with the error of https://github.com/rabbitmq/ra/issues/175. The member finds the wrong checksum as it reads its
  log at boot, and crashes until its supervisor gives up. It never asks the leader for the entry. The node serves and
  the queue confirms, with one member less to lose. It shows on 4.2.5 and 4.3.6. The scenario passes while the bug is
  there.
bug:
  seenOn: [4.2.5, 4.3.6]
  queueType: quorum
  report: https://github.com/rabbitmq/ra/issues/175
  symptoms:
    - { check: health, finding: member-down, faults: [corrupt], log: [ra_log_segment_crc_check_failure] }
    - { check: health, finding: supervisor-gave-up, faults: [corrupt], log: [ra_log_segment_crc_check_failure] }
# The small write-ahead log makes sure that there is a segment. From 4.3 on, set quorum_queue.wal_max_size_bytes.
cluster: { rabbitmq: 4.2.5, config: { raft.wal_max_size_bytes: 200000 } }
queues:
  orders: { type: quorum, node: n1 }
steps:
  - publish: { to: orders, count: 100, size: 10000, via: n1 }
  - expect: { caughtUp: orders }
  - stop: n3
  - corrupt: { node: n3, file: segment, queue: orders, bytes: 4 }
  - start: n3
outcome:
  orders: { confirmed: all, lost: none }
health:
  - { id: member-down, queue: orders, node: n3 }
  - { id: supervisor-gave-up, queue: orders, node: n3 }

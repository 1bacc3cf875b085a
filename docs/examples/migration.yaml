title: From mirrored queues to quorum queues, on three nodes or five
context: >-
  Our queues are classic ones, mirrored on RabbitMQ 3.13.7. We patch one node at a time, and a machine has failed
  during that before.
runs: 1
workload: { rate: 200, size: 1000, queues: 20, consumers: 1, backlog: 5000 }
requirements:
  - { survive: rollingUpgrade, maxStall: 10s }
  - { survive: machineLossDuringMaintenance, maxStall: 30s }
options:
  mirrored:
    current: true
    type: classic
    rabbitmq: 3.13.7
    policy: { ha-mode: all, ha-sync-mode: automatic }
    config: { cluster_partition_handling: pause_minority }
  quorum-3: { type: quorum }
  quorum-5: { type: quorum, nodes: 5, members: 5 }

name: split-after-blip
question: Under pause_minority, can a link that drops for an instant leave a cluster split?
description: >-
  Yes, under Mnesia: https://github.com/rabbitmq/rabbitmq-server/issues/17319. The nodes reconnect before any of them
  finds itself in a minority, so none pauses, and Mnesia stays partitioned. The quorum queue goes on serving, which
  hides the split. It shows on 3.13.7 and 4.2.5, and is not gone on any version that has been run. RabbitMQ 4.3 has no
  Mnesia. The scenario passes while the bug is there.
bug:
  seenOn: [3.13.7, 4.2.5]
  report: https://github.com/rabbitmq/rabbitmq-server/issues/17319
  symptoms:
    - {
        check: health,
        finding: split-cluster,
        faults: [blip],
        log: ["inconsistent_database, running_partitioned_network"],
      }
cluster: { rabbitmq: 4.2.5, metadataStore: mnesia, config: { cluster_partition_handling: pause_minority } }
queues:
  jobs: { type: quorum, node: n1 }
steps:
  - publish: { to: jobs, rate: 50 }
  - sleep: 1s
  - blip: n3
  - sleep: 20s
  - expect: { cluster: split, within: 5s }
  - expect: { available: jobs, via: all }
outcome:
  jobs: { lost: none }

name: no-active-consumer
question: Can a quorum queue with a single active consumer stop delivering while two consumers wait?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/pull/14149, fixed in 4.1.2. A consumer of higher priority takes over
  once the active one has settled what it holds. If the active one requeues its last message, neither gets any more. It
  shows on 4.0.5, and is gone on 4.1.3. The scenario passes while the bug is there.
bug:
  seenOn: [4.0.5]
  goneFrom: [4.1.2]
  queueType: quorum
  report: https://github.com/rabbitmq/rabbitmq-server/pull/14149
# Before 4.0 the priority is ignored, and the first consumer would requeue for ever.
when: { rabbitmq: ">=4.0" }
cluster: { nodes: 1, rabbitmq: 4.0.5 }
queues:
  jobs: { type: quorum, arguments: { x-single-active-consumer: true, x-delivery-limit: -1 } }
steps:
  - publish: { to: jobs, count: 10 }
  - consume: { from: jobs, reply: requeue, prefetch: 1 }
  - sleep: 1s
  - consume: { from: jobs, arguments: { x-priority: 10 } }
  - sleep: 5s
  - expect: { depth: jobs, is: 10, within: 2s }
  - ctl:
      node: n1
      run: [rabbitmqctl, list_queues, --silent, messages_ready, messages_unacknowledged, consumers]
outcome:
  jobs: { lost: none }
health: [consumer-stuck]

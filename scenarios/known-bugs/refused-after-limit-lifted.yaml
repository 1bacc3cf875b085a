name: refused-after-limit-lifted
question: Can a quorum queue go on refusing messages after its length limit is gone?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/issues/12206, fixed in 4.0.0. A publisher that a full queue has
  turned away is still refused after the policy with the limit is cleared, while a new publisher gets through. It shows
  on 3.13.7, and is gone on 4.0.5 and 4.1.3. The scenario passes while the bug is there.
bug:
  seenOn: [3.13.7]
  goneFrom: [4.0.0]
  queueType: quorum
  report: https://github.com/rabbitmq/rabbitmq-server/issues/12206
cluster: { nodes: 1, rabbitmq: 3.13.7 }
queues:
  orders: { type: quorum }
policies:
  - { name: limit, pattern: ^orders$, definition: { max-length: 10, overflow: reject-publish } }
steps:
  # A quorum queue takes one message more than its limit before it refuses any.
  - publish: { to: orders, count: 11 }
  - publish: { to: orders, rate: 20 }
    as: early
  - sleep: 2s
  - ctl: { node: n1, run: [rabbitmqctl, clear_policy, limit] }
  - sleep: 2s
  - publish: { to: orders, count: 100 }
    as: late
  - sleep: 5s
  - end: early
outcome:
  orders:
    lost: none
    from:
      early: { refused: all }
      late: { confirmed: all }

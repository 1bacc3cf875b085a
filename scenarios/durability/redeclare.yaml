name: redeclare
question: Can a queue be made durable, or quorum, by declaring it again?
description: >-
  No: the broker refuses and closes the channel, and the queue stays as it was. migrate-to-quorum shows the cure.
cluster:
  nodes: 1
  config: { deprecated_features.permit.transient_nonexcl_queues: true }
queues:
  jobs: { type: classic, durable: false }
  orders: { type: classic }
steps:
  - publish: { to: [jobs, orders], count: 100 }
  - expect: { redeclare: jobs, with: { durable: true }, gives: PRECONDITION_FAILED }
  - expect: { redeclare: orders, with: { durable: false }, gives: PRECONDITION_FAILED }
  - expect: { redeclare: orders, with: { type: quorum }, gives: PRECONDITION_FAILED }
  - expect: { redeclare: orders, with: {}, gives: ok }

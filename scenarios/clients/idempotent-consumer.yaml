name: idempotent-consumer
question: Can a consumer apply each message once, through its own crash and through outside calls that time out?
description: >-
  Two consumers are killed between applying messages and acking them, and two call a service whose answers get lost. One
  of each pair has an inbox or an idempotency key, and the other shows what happens without.
cluster: { nodes: 1 }
queues:
  with-inbox: { type: quorum }
  no-inbox: { type: quorum }
  with-key: { type: quorum }
  no-key: { type: quorum }
steps:
  - publish: { to: [with-inbox, no-inbox, with-key, no-key], rate: 50 }
    as: orders
  - client: { run: [node, inbox-consumer.js], cwd: &examples ../../examples/clients, from: with-inbox }
    as: inbox
  - client: { run: [node, inbox-consumer.js, --naive], cwd: *examples, from: no-inbox }
    as: forgetful
  - client: { run: [node, payment-consumer.js], cwd: *examples, from: with-key }
    as: keyed
  - client: { run: [node, payment-consumer.js, --naive], cwd: *examples, from: no-key }
    as: keyless
  - sleep: 1s
  - expect: { working: inbox }
  - restartClient: inbox
  - expect: { working: forgetful }
  - restartClient: forgetful
  - expect: { working: keyed }
  - restartClient: keyed
  - expect: { working: keyless }
  - sleep: 2s
  - end: orders
  - expect: { depth: [with-inbox, no-inbox, with-key, no-key], is: 0, within: 60s }
outcome:
  with-inbox: { lost: none, duplicated: none }
  no-inbox: { lost: none, duplicated: some }
  with-key: { lost: none, duplicated: none }
  no-key: { lost: none, duplicated: some }

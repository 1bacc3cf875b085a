name: topology-khepri
question: Under Khepri, does a non-durable exchange outlive a restart?
description: >-
  It does, with its bindings, whatever the tutorials say: Khepri stores every exchange alike, and the docs announce the
  end of transient ones. A non-durable queue still goes. Early releases of 4.0 fail at that: see
  boot-fails-under-khepri.
when: { rabbitmq: ">=4.1" }
cluster:
  nodes: 1
  metadataStore: khepri
  config: { deprecated_features.permit.transient_nonexcl_queues: true }
queues:
  durable: { type: classic }
  not-durable: { type: classic, durable: false }
exchanges:
  durable-x: { type: direct }
  not-durable-x: { type: direct, durable: false }
bindings:
  - &whole { exchange: durable-x, queue: durable, routingKey: a }
  - &weak-exchange { exchange: not-durable-x, queue: durable, routingKey: a }
  - &weak-queue { exchange: durable-x, queue: not-durable, routingKey: b }
steps:
  - expect:
      exists:
        queues: [durable, not-durable]
        exchanges: [durable-x, not-durable-x]
        bindings: [*whole, *weak-exchange, *weak-queue]
  - restart: n1
  - expect: { exists: { queues: durable, exchanges: [durable-x, not-durable-x], bindings: [*whole, *weak-exchange] } }
  - expect: { absent: { queues: not-durable, bindings: [*weak-queue] } }
  - publish: { to: durable, exchange: durable-x, routingKey: a, count: 10 }
    as: whole-chain
  - publish: { to: durable, exchange: not-durable-x, routingKey: a, count: 10 }
    as: weak-exchange
  - publish: { to: not-durable, exchange: durable-x, routingKey: b, count: 10 }
outcome:
  durable:
    from:
      whole-chain: { confirmed: all, lost: none }
      weak-exchange: { confirmed: all, lost: none }
  not-durable: { queue: gone, returned: all }

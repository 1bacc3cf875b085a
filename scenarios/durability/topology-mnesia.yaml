name: topology-mnesia
question: Under Mnesia, must exchange, binding and queue all be durable for a message to arrive after a restart?
description: >-
  Yes, as the tutorials say. A non-durable exchange or queue is gone after a restart, and takes its bindings along.
cluster:
  nodes: 1
  metadataStore: mnesia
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
  - expect: { exists: { queues: durable, exchanges: durable-x, bindings: [*whole] } }
  - expect: { absent: { queues: not-durable, exchanges: not-durable-x, bindings: [*weak-exchange, *weak-queue] } }
  - publish: { to: durable, exchange: durable-x, routingKey: a, count: 10 }
    as: whole-chain
  - publish: { to: durable, exchange: not-durable-x, routingKey: a, count: 10 }
    as: weak-exchange
  - publish: { to: not-durable, exchange: durable-x, routingKey: b, count: 10 }
outcome:
  durable:
    from:
      whole-chain: { confirmed: all, lost: none }
      weak-exchange: { confirmed: none, lost: any }
  not-durable: { queue: gone, returned: all }

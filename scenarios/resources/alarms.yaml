name: alarms
question: What does one node's memory or disk alarm do to the clients of the others?
description: >-
  It blocks every publisher on every node. The health checks that load balancers use stay green; only the
  cluster-wide alarms check shows it.
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 1s
  - alarm: { node: n3, resource: memory }
  - expect: { unavailable: [orders, legacy, events], for: 2s }
  - expect: { health: [port-listener, virtual-hosts], is: green }
  - expect: { health: local-alarms, via: [n1, n2], is: green }
  - expect: { health: alarms, is: red }
  - relieve: n3
  - expect: { available: [orders, legacy, events], within: 30s }
  - alarm: { node: n3, resource: disk }
  - expect: { unavailable: [orders, legacy, events], for: 2s }
  - expect: { health: [port-listener, virtual-hosts], is: green }
  - expect: { health: local-alarms, via: [n1, n2], is: green }
  - expect: { health: alarms, is: red }
  - relieve: n3
  - expect: { available: [orders, legacy, events], within: 30s }

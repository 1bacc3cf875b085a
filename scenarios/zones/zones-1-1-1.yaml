name: zones-1-1-1
question: Do three nodes in three zones survive the loss of any one zone?
description: >-
  Each zone is cut off in turn, once the cluster is whole again. The quorum queue is served from the other two every time.
cluster:
  zones: { a: n1, b: n2, c: n3 }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 60 }
  - sleep: 1s
  - isolate: { zone: a }
  - expect: { available: orders, via: { except: { zone: a } }, within: 30s }
  - expect: { unavailable: [orders, events], via: n1, for: 1s }
  - expect: { unavailable: legacy, via: [n2, n3], for: 1s }
  - heal
  - expect: { caughtUp: orders, within: 60s }
  - expect: { cluster: whole }
  - isolate: { zone: b }
  - expect: { available: orders, via: { except: { zone: b } }, within: 30s }
  - heal
  - expect: { caughtUp: orders, within: 60s }
  - expect: { cluster: whole }
  - isolate: { zone: c }
  - expect: { available: orders, via: { except: { zone: c } }, within: 30s }
  - heal
  - expect: { caughtUp: orders, within: 60s }
  - expect: { available: [orders, legacy, events], within: 90s }

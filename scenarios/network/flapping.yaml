name: flapping
question: Does a leader whose link keeps dropping and returning lose messages?
description: >-
  The link is down for three seconds and up for two, four times over.
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 1s
  - flap: { node: n1, down: 3s, up: 2s, times: 4 }
  - expect: { cluster: whole, within: 60s }
  - expect: { available: [orders, legacy, events], within: 90s }

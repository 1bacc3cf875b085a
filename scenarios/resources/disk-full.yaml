name: disk-full
question: What happens when a node's volume really fills?
description: >-
  The disk fills faster than the disk alarm can notice, so writes can fail. The broker may exit or may limp on; space is
  freed and it is restarted either way. The replicated queues lose nothing.
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n3 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100, size: 2000 }
  - sleep: 1s
  - fillDisk: n3
  - sleep: 5s
  - relieve: n3
  - recreate: { node: n3 }
  - expect: { cluster: whole }
  - expect: { available: [orders, legacy, events], within: 90s }
outcome:
  legacy: { lost: any }

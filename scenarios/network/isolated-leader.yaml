name: isolated-leader
question: What do clients see when a leader is cut off from its peers, and they can still reach it?
description: >-
  The leader's side confirms nothing for the quorum queue or the stream, and the other side elects a new leader. The
  classic queue goes on serving its own node's clients, and nobody else.
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 1s
  - isolate: { leader: orders }
    as: minority
  - expect: { newLeader: orders, within: 30s }
  - expect: { available: orders, via: { except: minority }, within: 30s }
  - expect: { unavailable: [orders, events], via: minority, for: 2s }
  - expect: { unavailable: legacy, via: { except: minority }, for: 1s }
  - expect: { available: legacy, via: minority }
  - heal
  - expect: { cluster: whole, within: 60s }
  - expect: { available: [orders, legacy, events], within: 90s }

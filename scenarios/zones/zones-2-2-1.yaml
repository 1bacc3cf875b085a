name: zones-2-2-1
question: With five nodes in three zones, do three members survive a zone as five do?
description: >-
  Only if they are in three different zones, and RabbitMQ does not know about zones when it places them. Five members
  survive any zone.
cluster:
  nodes: 5
  zones: { a: [n1, n2], b: [n3, n4], c: n5 }
queues:
  five: { type: quorum, members: 5 }
  spread: { type: quorum, members: [n1, n3, n5] }
  huddled: { type: quorum, members: [n1, n2, n3] }
  legacy: { type: classic }
  events: { type: stream, members: 5 }
steps:
  - publish: { to: [five, spread, huddled, legacy, events], rate: 25 }
  - sleep: 1s
  - isolate: { zone: a }
  - expect: { available: [five, spread], via: { except: { zone: a } }, within: 30s }
  - expect: { unavailable: [huddled, legacy], via: { except: { zone: a } }, for: 2s }
  - heal
  - expect: { caughtUp: [five, spread, huddled], within: 60s }
  - expect: { cluster: whole }
  - isolate: { zone: b }
  - expect: { available: [five, spread, huddled, legacy], via: { except: { zone: b } }, within: 30s }
  - heal
  - expect: { caughtUp: [five, spread, huddled], within: 60s }
  - expect: { cluster: whole }
  - isolate: { zone: c }
  - expect: { available: [five, spread, huddled, legacy], via: { except: { zone: c } }, within: 30s }
  - heal
  - expect: { caughtUp: [five, spread, huddled], within: 60s }

name: consumer-dies
question: What happens to a confirmed message whose consumer goes away before finishing it?
description: >-
  With manual acks it comes again, flagged as redelivered. With automatic acks the broker forgot it on sending.
cluster: { nodes: 1 }
queues:
  classic-manual: { type: classic }
  quorum-manual: { type: quorum }
  classic-auto: { type: classic }
  quorum-auto: { type: quorum }
steps:
  - publish: { to: [classic-manual, quorum-manual, classic-auto, quorum-auto], count: 100 }
  - consume: { from: [classic-manual, quorum-manual], reply: never, count: 100 }
  - consume: { from: [classic-auto, quorum-auto], reply: never, count: 100, autoAck: true }
outcome:
  classic-manual: { lost: none, redelivered: 100, flagged: all }
  quorum-manual: { lost: none, redelivered: 100, flagged: all }
  classic-auto: { lost: all }
  quorum-auto: { lost: all }

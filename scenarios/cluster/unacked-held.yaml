name: unacked-held
question: From 4.3 on, how long does a quorum queue hold the unacked messages of a consumer whose node has died?
description: >-
  For consumer_disconnected_timeout, which is 60 s, in case the node was only cut off. Other consumers get none of them
  meanwhile. A queue can ask for less. Before 4.3 they came back at once.
when: { rabbitmq: ">=4.3" }
queues:
  patient: { type: quorum, node: n2 }
  hasty: { type: quorum, node: n2, arguments: { x-consumer-disconnected-timeout: 1000 } }
steps:
  - publish: { to: [patient, hasty], count: 20 }
  - consume: { from: [patient, hasty], via: n1, reply: never }
  - sleep: 2s
  - consume: { from: [patient, hasty], via: n3 }
  - kill: n1
  - expect: { depth: hasty, is: 0, within: 15s }
  - sleep: 30s
  - expect: { depth: patient, is: 20 }
  - expect: { depth: patient, is: 0, within: 90s }
outcome:
  patient: { lost: none, redelivered: 20 }
  hasty: { lost: none, redelivered: 20 }

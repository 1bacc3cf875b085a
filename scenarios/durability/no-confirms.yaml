name: no-confirms
question: How many persistent messages does a kill cost a publisher that asks for no confirms?
description: >-
  Four publishers send persistent messages while the broker is killed. Those without confirms count a message as sent
  once it is written to the socket. A classic queue writes lazily when nobody waits for a confirm. A quorum queue loses
  only what was on its way, which may be nothing, so that figure is reported and not judged.
cluster: { nodes: 1 }
queues:
  classic-blind: { type: classic }
  classic-confirmed: { type: classic }
  quorum-blind: { type: quorum }
  quorum-confirmed: { type: quorum }
steps:
  - publish: { to: [classic-blind, quorum-blind], rate: 500, confirms: false }
  - publish: { to: [classic-confirmed, quorum-confirmed], rate: 500 }
  - sleep: 2s
  - kill: n1
outcome:
  classic-blind: { lost: some }
  classic-confirmed: { lost: none }
  quorum-blind: { lost: any }
  quorum-confirmed: { lost: none }

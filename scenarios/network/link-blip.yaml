name: link-blip
question: What does it cost when the links to a quorum queue's leader are reset for an instant?
description: >-
  A firewall that forgets its connections, or a service mesh that reloads, does this. The nodes connect again by
  themselves.
when: { rabbitmq: ">=4.2" }
queues:
  orders: { type: quorum, node: n1 }
steps:
  - publish: { to: orders, rate: 100 }
  - sleep: 1s
  - blip: { leader: orders }
  - expect: { available: orders }
  - expect: { cluster: whole }

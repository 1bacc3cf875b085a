name: too-few-members
question: Does a quorum queue of two members, or of one, survive a death?
description: >-
  Neither does: a majority of two is two. Both wait for the node to return, and lose nothing.
queues:
  three: { type: quorum, node: n1 }
  two: { type: quorum, node: n1, members: [n1, n2] }
  one: { type: quorum, node: n2, members: 1 }
steps:
  - publish: { to: [three, two, one], rate: 200 }
  - sleep: 1s
  - kill: n2
  - expect: { available: three, within: 10s }
  - expect: { unavailable: [two, one], for: 3s }
  - start: n2
  - expect: { available: [three, two, one], within: 60s }

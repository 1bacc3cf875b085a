name: power-cut-3.13
question: Before 4.0, which classic queues keep their confirmed messages through a power cut?
description: >-
  The default of 3.13, storage version 1, keeps messages under 4 kB in a journal that it fsyncs before it confirms.
  Larger messages go to a store that it does not fsync. Nor does version 2, the only one from 4.0 on.
when: { rabbitmq: "<4.0" }
queues:
  orders: { type: quorum, node: n1 }
  small: { type: classic, node: n1 }
  large: { type: classic, node: n2 }
  version-2: { type: classic, node: n3, arguments: { x-queue-version: 2 } }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, small, version-2, events], rate: 100 }
  - publish: { to: large, rate: 100, size: 8192 }
  - sleep: 3s
  - powerCut: all
outcome:
  orders: { lost: none }
  small: { lost: none }
  large: { lost: some }
  version-2: { lost: some }
  events: { lost: some }

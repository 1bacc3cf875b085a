title: Quorum or classic queues for orders
context: >-
  Checkout publishes each order to RabbitMQ, and tells the customer that it is placed once the broker confirms it. Today
  the queue is a durable classic one. We run in three zones.
workload: { rate: 200, size: 1000 }
requirements:
  - { survive: crash, maxStall: 10s }
  - { survive: zoneLoss, maxStall: 25s }
  - { survive: powerCutAll }
options:
  classic: { type: classic, zones: { a: n1, b: n2, c: n3 } }
  quorum-3: { type: quorum, zones: { a: n1, b: n2, c: n3 } }
  quorum-5: { type: quorum, nodes: 5, members: 5, zones: { a: [n1, n2], b: [n3, n4], c: n5 } }

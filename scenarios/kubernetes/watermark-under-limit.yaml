name: watermark-under-limit
question: Does a watermark below the container's limit keep the broker alive?
description: >-
  This is the control of watermark-over-limit, with the same limit and the same flood. The alarm comes before the kernel's
  kill and holds the publisher back, so the broker lives and the queue keeps all that it confirmed.
cluster:
  nodes: 1
  config: { vm_memory_high_watermark.absolute: 200MiB }
  pods: { memory: 400Mi }
queues:
  orders: { type: quorum }
steps:
  - publish: { to: orders, rate: 200, size: 100000, inFlight: 5 }
    as: flood
  - expect: { health: alarms, is: red, within: 60s }
  - sleep: 30s
  - end: flood
outcome:
  orders: { confirmed: some, lost: none }

name: watermark-over-limit
question: What happens when the memory watermark is above the container's limit?
description: >-
  The alarm would hold the publisher back and make the broker roll its write-ahead log over, which frees memory. It never
  comes, so the kernel kills the broker. The limit is also below the log's 512 MiB, and a boot reads the log into memory,
  so the broker is killed again.
cluster:
  nodes: 1
  config: { vm_memory_high_watermark.absolute: 1GB }
  pods: { memory: 400Mi }
queues:
  orders: { type: quorum }
steps:
  - publish: { to: orders, rate: 200, size: 100000, inFlight: 5 }
    as: flood
  - sleep: 3m
    crashes: it ran out of memory
  - end: flood
  - start: n1
    bootFails: it ran out of memory
outcome:
  orders: { queue: any, confirmed: some }

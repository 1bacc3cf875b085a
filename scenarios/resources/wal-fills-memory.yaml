name: wal-fills-memory
question: What happens when a broker has too little memory for the write-ahead log of its quorum queues?
description: >-
  The watermark is 60% of a limit of 384 MiB, and the log may grow to 512 MiB. What is in the log stays in memory, so
  the alarm comes long before the log is full. The broker then rolls the log over, but not twice in 20 s. So the second
  alarm stays, and the publisher gives up. Rolling the log over by hand ends it, and the queue keeps all its messages.
cluster:
  nodes: 1
  config: { vm_memory_high_watermark.absolute: 230MiB }
queues:
  orders: { type: quorum }
steps:
  - publish: { to: orders, count: 10000, size: 100000, inFlight: 5 }
    as: flood
  - expect: { health: alarms, is: red }
  - ctl: { node: n1, run: [rabbitmqctl, eval, "rabbit_quorum_queue:wal_force_roll_over(node())."] }
  - expect: { health: alarms, is: green, within: 30s }
  - publish: { to: orders, count: 100 }
    as: afterwards
outcome:
  orders:
    from:
      flood: { refused: some, lost: none }
      afterwards: { confirmed: all, lost: none }

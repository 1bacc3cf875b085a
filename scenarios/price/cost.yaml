name: cost
question: What do persistence and replication cost in throughput, latency, disk and memory?
description: >-
  One publisher on the leader's node keeps 500 messages in flight, with no consumer, for each kind of queue in turn.
  Disk and memory are what the backlog added, summed over the three nodes. The nodes share this machine's CPUs and its
  disk, so compare the rows with each other and not with production.
queues:
  transient-1k: { type: classic }
  transient-16k: { type: classic }
  persistent-1k: { type: classic }
  persistent-16k: { type: classic }
  quorum-1k: { type: quorum }
  quorum-16k: { type: quorum }
  stream-1k: { type: stream }
  stream-16k: { type: stream }
steps:
  # The first messages warm up the brokers and the lab, which is no cost of a backlog.
  - publish: { to: [persistent-1k, quorum-1k, stream-1k], count: 5000, size: 1000, via: n1 }
  - publish: { to: transient-1k, count: 10000, size: 1000, via: n1, persistent: false }
  - publish: { to: transient-1k, count: 20000, size: 1000, inFlight: 500, via: n1, persistent: false }
  - measure: transient-1k
  - publish: { to: persistent-1k, count: 20000, size: 1000, inFlight: 500, via: n1 }
  - measure: persistent-1k
  - publish: { to: quorum-1k, count: 20000, size: 1000, inFlight: 500, via: n1 }
  - measure: quorum-1k
  - publish: { to: stream-1k, count: 20000, size: 1000, inFlight: 500, via: n1 }
  - measure: stream-1k
  - publish: { to: transient-16k, count: 4000, size: 16000, inFlight: 500, via: n1, persistent: false }
  - measure: transient-16k
  - publish: { to: persistent-16k, count: 4000, size: 16000, inFlight: 500, via: n1 }
  - measure: persistent-16k
  - publish: { to: quorum-16k, count: 4000, size: 16000, inFlight: 500, via: n1 }
  - measure: quorum-16k
  - publish: { to: stream-16k, count: 4000, size: 16000, inFlight: 500, via: n1 }
  - measure: stream-16k

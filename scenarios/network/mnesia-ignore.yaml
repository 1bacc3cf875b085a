name: mnesia-ignore
question: Under Mnesia with partition handling set to ignore, does a cluster mend by itself?
description: >-
  No. Once the nodes have given each other up (net_ticktime, here 8 s), they stay split after the network heals,
  until someone restarts the minority. It is killed here: a graceful stop was seen to hang in that state.
cluster:
  metadataStore: mnesia
  config: { cluster_partition_handling: ignore, net_ticktime: 8 }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], rate: 100 }
  - sleep: 1s
  - isolate: n1
  - expect: { newLeader: orders, within: 30s }
  - expect: { available: [orders, events], via: [n2, n3], within: 60s }
  - expect: { unavailable: [orders, events], via: n1, for: 5s }
  - heal
  - expect: { cluster: split, within: 60s }
  - kill: n1
  - start: n1
  - expect: { cluster: whole, within: 60s }
  - expect: { available: [orders, legacy, events], within: 120s }

name: on-disk-threshold
question: Does queue_index_embed_msgs_below decide which file a classic message is in?
description: >-
  With the threshold at 1,024 bytes, the 2,000-byte message that on-disk finds in its queue's files goes to the store.
cluster:
  nodes: 1
  config: { queue_index_embed_msgs_below: 1024 }
queues:
  small: { type: classic }
  large: { type: classic }
steps:
  - publish: { to: small, count: 1, size: 500 }
  - publish: { to: large, count: 1, size: 2000 }
  - expect: { onDisk: small, in: "queues/*" }
  - expect: { onDisk: large, in: "msg_store_persistent/*.rdq" }

name: on-disk
question: In which file is a confirmed persistent message?
description: >-
  A classic message under queue_index_embed_msgs_below (4,096 bytes) is in its queue's own files, and a larger one in
  the vhost's message store. A quorum queue's is in the node's write-ahead log.
cluster: { nodes: 1 }
queues:
  small: { type: classic }
  large: { type: classic }
  quorum: { type: quorum }
steps:
  - publish: { to: [small, quorum], count: 1, size: 2000 }
  - publish: { to: large, count: 1, size: 8000 }
  - expect: { onDisk: small, in: "queues/*" }
  - expect: { onDisk: large, in: "msg_store_persistent/*.rdq" }
  - expect: { onDisk: quorum, in: "quorum/*.wal" }

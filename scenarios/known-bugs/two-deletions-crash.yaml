name: two-deletions-crash
question: Can a client lose its connection because another deletes the same quorum queue?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/pull/16880, fixed in 4.2.9 and 4.3.3. A deletion that finds the queue
  shutting down crashes its channel, and the broker closes the whole connection with INTERNAL_ERROR. Here a node gets
  each deletion from three clients. It shows on 4.2.5, and is gone on 4.3.6. The scenario passes while the bug is there.
bug:
  seenOn: [4.2.5]
  goneFrom: [4.2.9, 4.3.3]
  queueType: quorum
  report: https://github.com/rabbitmq/rabbitmq-server/pull/16880
cluster: { nodes: 1, rabbitmq: 4.2.5 }
queues:
  jobs: { type: quorum, copies: 200 }
steps:
  # A client that falls behind catches up, since it is quick to delete a queue that is gone.
  - delete: jobs
    background: { after: 50ms }
    refused: INTERNAL_ERROR
  - delete: jobs
    background: true
  - delete: jobs
    background: true
outcome:
  jobs: { queue: gone }

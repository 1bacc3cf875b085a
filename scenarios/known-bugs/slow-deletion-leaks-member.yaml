name: slow-deletion-leaks-member
question: Can two deletions and a declaration leave a quorum queue that can never be declared again?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/issues/17457. A deletion first stops the queue's members, and then
  removes its record. If another client deletes and declares the queue in between, the record that goes is the new one.
  The new member runs on, and each later declaration fails on it. A slow link to one node makes that gap two seconds
  long. It shows on 4.2.5 and 4.3.6, but not in every run. The scenario passes if the bug shows, and is
  inconclusive if it does not.
bug:
  seenOn: [4.2.5, 4.3.6]
  queueType: quorum
  byChance: true
  report: https://github.com/rabbitmq/rabbitmq-server/issues/17457
  symptoms:
    - check: health
      finding: member-left-over
      log:
        - "Could not delete quorum 'queue '{queue}' * [{error,noproc}"
        - "ra: failed to form a new cluster '*_{queue}'"
cluster: { rabbitmq: 4.2.5 }
queues:
  jobs: { type: quorum, node: n1, members: 1 }
steps:
  # If n3 led the metadata store, every change would be slow.
  - ctl:
      node: n1
      run: [rabbitmqctl, eval, "Store = {rabbitmq_metadata, node()}, ra:transfer_leadership(Store, Store)."]
  - delay: { from: n3, to: [n1, n2], by: 1s }
  - delete: { queue: jobs, via: n3 }
    background: true
    as: slow
  # The slow deletion's moves come at whole seconds and a little, when the queue must exist.
  - delete: { queue: jobs, via: n1 }
    background: { after: 830ms, every: 1s }
    as: deleting
  - declare: { queue: jobs, via: n1 }
    background: { after: 950ms, every: 1s }
    as: declaring
  - end: slow
  - heal
  - end: deleting
  - end: declaring
  - declare: { queue: jobs }
    refused: cluster_not_formed
outcome:
  jobs: { queue: gone }
health:
  - { id: member-left-over, queue: jobs, node: n1 }

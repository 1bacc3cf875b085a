name: silent-drop
question: What happens to a publish to a queue that vanished in a restart?
description: >-
  The broker confirms a message that it could route nowhere, and drops it. Only a mandatory publish comes back.
cluster:
  nodes: 1
  config: { deprecated_features.permit.transient_nonexcl_queues: true }
queues:
  jobs: { type: classic, durable: false }
steps:
  - expect: { exists: { queues: jobs } }
  - restart: n1
  - expect: { absent: { queues: jobs } }
  - publish: { to: jobs, count: 100, mandatory: false }
    as: plain
  - publish: { to: jobs, count: 100, mandatory: true }
    as: mandatory
outcome:
  jobs:
    queue: gone
    from:
      plain: { confirmed: all, lost: all }
      mandatory: { returned: all }

name: deleted-queue-returns
question: Can a deleted quorum queue come back, and take the place of a new one of the same name?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/issues/12366. A member that is down misses the deletion. It returns
  with the old queue's log and a higher term, and the new queue's members take it for one of their own. Its log replaces
  theirs, and with it go the messages that they had confirmed. It shows on 4.2.5, and is gone on 4.3.6. The scenario
  passes while the bug is there.
bug:
  seenOn: [4.2.5]
  goneFrom: [4.3.6]
  queueType: quorum
  report: https://github.com/rabbitmq/rabbitmq-server/issues/12366
  symptoms:
    - check: lost
      cause: unknown
      log:
        - "Force delete of {'*_{queue}',* failed"
        - "queue '{queue}' in vhost *: leader saw * abdicates term: 1!"
    # With the same term and a longer log, the old member crashes each new leader, and follows none.
    - check: health
      finding: member-behind
      log:
        - "Force delete of {'*_{queue}',* failed"
        - "queue '{queue}' in vhost *{{case_clause,undefined},[{ra_server,make_rpc_effect,"
cluster: { rabbitmq: 4.2.5 }
queues:
  jobs: { type: quorum, node: n1 }
steps:
  - publish: { to: jobs, count: 200, via: n1 }
    as: old
  - consume: { from: jobs, count: 200, via: n1 }
  # An election puts the old queue a term ahead of where the new one will start.
  - restart: n1
  - expect: { caughtUp: jobs }
  - stop: n3
  - delete: jobs
  - declare: { queue: jobs }
  - publish: { to: jobs, count: 5, via: n1 }
    as: new
  - start: n3
  - sleep: 8s
  - restart: n1
  - publish: { to: jobs, count: 5, via: n2 }
    as: later
  - sleep: 3s
outcome:
  jobs:
    from:
      new: { confirmed: all, lost: all }

name: purges-crash-queue
question: Can a classic queue crash because it has been purged too often?
description: >-
  Yes: https://github.com/rabbitmq/rabbitmq-server/pull/16833, fixed in 4.2.9 and 4.3.3. Each purge adds a slash to the
  path of the queue's folder. Once the path is too long, the next message crashes the queue with enametoolong and is
  refused. The queue then starts again. It shows on 4.2.5, and is gone on 4.3.6. The scenario passes while the bug is
  there.
bug:
  seenOn: [4.2.5]
  goneFrom: [4.2.9, 4.3.3]
  queueType: classic
  report: https://github.com/rabbitmq/rabbitmq-server/pull/16833
cluster: { nodes: 1, rabbitmq: 4.2.5 }
queues:
  often: { type: classic }
  seldom: { type: classic }
steps:
  # Linux allows a path 4,096 bytes. One call makes all the purges, as thousands of calls of purge_queue would take an hour.
  - ctl:
      node: n1
      run:
        - rabbitmqctl
        - eval
        - >-
          [begin
          {ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, Name)),
          lists:foreach(fun(_) -> {ok, _} = rabbit_amqqueue:purge(Q) end, lists:seq(1, Times))
          end || {Name, Times} <- [{<<"often">>, 4100}, {<<"seldom">>, 100}]].
  - publish: { to: often, count: 1 }
    as: first
  - sleep: 2s
  - publish: { to: [often, seldom], count: 10 }
    as: later
outcome:
  often:
    lost: none
    from:
      first: { refused: all }
      later: { confirmed: all }
  seldom: { confirmed: all, lost: none }

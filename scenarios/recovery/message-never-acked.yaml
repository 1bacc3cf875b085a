name: message-never-acked
question: How are messages and disk freed that a client holds and never acks?
description: >-
  A client takes the first message of each queue with basic.get, and stays connected. Before RabbitMQ 4.3 a quorum queue
  then keeps its whole log from that message on. Closing the connection gives both messages back.
cluster: { nodes: 1, rabbitmq: 4.2.5, config: { raft.wal_max_size_bytes: 4000000 } }
queues:
  jobs: { type: quorum }
  tasks: { type: classic }
steps:
  - publish: { to: [jobs, tasks], count: 1 }
  - ctl:
      node: n1
      run:
        - rabbitmqctl
        - eval
        - >-
          {ok, Connection} = amqp_connection:start({amqp_params_direct, none, none, <<"/">>, node(), none, []}),
          {ok, Channel} = amqp_connection:open_channel(Connection),
          [{_, _} = amqp_channel:call(Channel, {'basic.get', 0, Queue, false}) || Queue <- [<<"jobs">>, <<"tasks">>]], ok.
  - consume: { from: jobs }
  - publish: { to: jobs, count: 150, size: 1000000 }
  - expect: { finding: unacked-without-consumer, queue: tasks }
  - expect: { finding: disk-not-reclaimed, queue: jobs }
  - measure: jobs
  - ctl: { node: n1, run: [rabbitmqctl, close_all_connections, --vhost, /, repair] }
  - expect: { depth: jobs, is: 0 }
  - expect: { cluster: whole }
  - publish: { to: [jobs, tasks], count: 20 }
  - measure: jobs
outcome:
  jobs: { confirmed: all, lost: none }
  tasks: { confirmed: all, lost: none }

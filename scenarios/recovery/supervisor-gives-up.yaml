name: supervisor-gives-up
question: What brings back a classic queue, or a part of the node, that has crashed too often?
description: >-
  Each process is killed until its supervisor gives up. Only a restart of RabbitMQ on that node starts it again, and the
  queue then has its persistent messages.
cluster: { nodes: 1 }
queues:
  jobs: { type: classic }
steps:
  - publish: { to: jobs, count: 20 }
  - ctl:
      node: n1
      run:
        - rabbitmqctl
        - eval
        - >-
          [begin [Queue] = rabbit_amqqueue:list(), exit(amqqueue:get_pid(Queue), kill), timer:sleep(200) end
            || _ <- lists:seq(1, 10)].
  - expect: { finding: member-down, queue: jobs }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n1, stop_app] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n1, start_app] }
  - expect: { cluster: whole }
  - ctl:
      node: n1
      run:
        - rabbitmqctl
        - eval
        - "[begin catch exit(whereis(rabbit_core_metrics_gc), kill), timer:sleep(50) end || _ <- lists:seq(1, 20)]."
  - expect: { finding: supervisor-gave-up, node: n1 }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n1, stop_app] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n1, start_app] }
  - expect: { cluster: whole }
  - publish: { to: jobs, count: 20 }
outcome:
  jobs: { confirmed: all, lost: none }

name: stopped-shovel
question: How is a shovel started again that is defined and does not run?
description: >-
  With a reconnect delay of 0, a shovel stays away after its first crash, and restart_shovel starts it. That command does
  not find a shovel of which no node has a status, and then it takes the restart of a node.
cluster: { nodes: 1, plugins: [rabbitmq_shovel] }
queues:
  inbox: { type: quorum }
  archive: { type: quorum }
steps:
  - ctl:
      node: n1
      run:
        - rabbitmqctl
        - set_parameter
        - shovel
        - mover
        - '{"src-uri": "amqp://", "src-queue": "inbox", "dest-uri": "amqp://", "dest-queue": "archive", "reconnect-delay": 0}'
  - expect: { cluster: whole }
  - ctl:
      node: n1
      run:
        - rabbitmqctl
        - eval
        - >-
          Children = fun(Supervisor) -> [{Id, Child} || {Id, Child, _, _} <- supervisor:which_children(Supervisor)] end,
          [{_, Parent}] = Children(proplists:get_value(delegate, Children(rabbit_shovel_dyn_worker_sup_sup))),
          [{_, Shovel}] = Children(Parent), exit(Shovel, kill).
  - publish: { to: inbox, count: 20 }
  - expect: { finding: link-down }
  - ctl: { node: n1, run: [rabbitmqctl, restart_shovel, --vhost, /, mover] }
  - expect: { cluster: whole }
  - expect: { depth: archive, is: 20 }
  - ctl: { node: n1, run: [rabbitmqctl, eval, 'rabbit_shovel_dyn_worker_sup_sup:stop_child({<<"/">>, <<"mover">>}).'] }
  - publish: { to: inbox, count: 20 }
  - expect: { finding: link-down }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n1, stop_app] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n1, start_app] }
  - expect: { cluster: whole }
  - expect: { depth: archive, is: 40 }
outcome:
  inbox: { confirmed: all, lost: none }

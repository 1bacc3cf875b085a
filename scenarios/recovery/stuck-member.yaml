name: stuck-member
question: How is a member repaired that runs and does not keep up?
description: >-
  The processes of two members are suspended, one after the other. The stream's replica falls behind, and is replaced.
  The quorum queue's member no longer answers, and its node is restarted.
queues:
  orders: { type: quorum, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - ctl:
      node: n3
      run:
        [
          rabbitmqctl,
          eval,
          "[{_, Replica, _, _}] = supervisor:which_children(osiris_server_sup), sys:suspend(Replica).",
        ]
  - publish: { to: [orders, events], count: 20, via: n1 }
  - expect: { finding: member-behind, queue: events, node: n3 }
  - ctl: { node: n1, run: [rabbitmq-streams, delete_replica, --vhost, /, events, rabbit@n3] }
  - ctl: { node: n1, run: [rabbitmq-streams, add_replica, --vhost, /, events, rabbit@n3] }
  - expect: { cluster: whole }
  - ctl: { node: n3, run: [rabbitmqctl, eval, "sys:suspend('%2F_orders')."] }
  - expect: { finding: member-down, queue: orders, node: n3 }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n3, stop_app] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n3, start_app] }
  - expect: { cluster: whole }
  - expect: { members: [orders, events], are: 3 }
  - publish: { to: [orders, events], count: 20, via: n3 }
outcome:
  orders: { confirmed: all, lost: none }
  events: { confirmed: all, lost: none }

name: two-nodes-gone
question: Can a cluster get back to three nodes from one survivor, with all its queues?
description: >-
  The metadata store, the quorum queues and the stream coordinator are each forced down to their member on the survivor.
  The streams then drop their dead replicas. Here the survivor had caught up, so nothing is lost. Otherwise what it lacks is.
cluster: { discovery: list }
queues:
  orders: { type: quorum, node: n1, copies: 3 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, events], count: 20, via: n1 }
  - expect: { cluster: whole }
  - destroy: [n1, n2]
  - expect: { finding: no-leader, queue: orders }
  - ctl: { node: n3, run: [rabbitmqctl, -n, rabbit@n3, force_standalone_khepri_boot] }
  - ctl:
      node: n3
      run: [rabbitmqctl, -n, rabbit@n3, eval, "rabbit_quorum_queue:force_all_queues_shrink_member_to_current_member()."]
  - ctl:
      node: n3
      run:
        [
          rabbitmqctl,
          -n,
          rabbit@n3,
          eval,
          "ra_server_proc:force_shrink_members_to_current_member({rabbit_stream_coordinator, node()}).",
        ]
  - ctl: { node: n3, run: [rabbitmq-streams, shrink, rabbit@n1] }
  - ctl: { node: n3, run: [rabbitmq-streams, shrink, rabbit@n2] }
  - expect: { members: [orders, events], are: 1 }
  - publish: { to: [orders, events], count: 20, via: n3 }
  - recreate: { node: [n1, n2], volume: new }
  - ctl: { node: n3, run: [rabbitmq-queues, grow, rabbit@n1, all] }
  - ctl: { node: n3, run: [rabbitmq-streams, grow, rabbit@n1, all] }
  - ctl: { node: n3, run: [rabbitmq-queues, grow, rabbit@n2, all] }
  - ctl: { node: n3, run: [rabbitmq-streams, grow, rabbit@n2, all] }
  - expect: { cluster: whole }
  - expect: { members: [orders, events], are: 3 }
  - publish: { to: [orders, events], count: 20, via: n1 }
outcome:
  orders: { confirmed: all, lost: none }
  events: { confirmed: all, lost: none }

name: stale-members
question: How is a node cleaned up that keeps a member of a deleted queue, or one that was removed?
description: >-
  The node is away while one queue is deleted. Its member of the other is removed from Raft's list and left running, as
  when delete_member ends halfway. No command removes a member that no queue lists, so both repairs call Ra through eval.
queues:
  orders: { type: quorum, node: n1 }
  old: { type: quorum, node: n1 }
steps:
  - publish: { to: orders, count: 20, via: n1 }
  - stop: n3
  - delete: old
  - start: n3
  - expect: { finding: member-left-over, queue: old, node: n3 }
  - ctl:
      node: n1
      run:
        [
          rabbitmqctl,
          -n,
          rabbit@n3,
          eval,
          'ra:force_delete_server(quorum_queues, {binary_to_atom(<<"%2F_old">>), node()}).',
        ]
  - ctl:
      node: n1
      run: [rabbitmqctl, eval, "{ok, _, _} = ra:remove_member({'%2F_orders', rabbit@n1}, {'%2F_orders', rabbit@n3})."]
  - expect: { finding: membership-differs, queue: orders, node: n3 }
  - ctl: { node: n1, run: [rabbitmq-queues, delete_member, --vhost, /, orders, rabbit@n3] }
  - ctl:
      node: n1
      run:
        [
          rabbitmqctl,
          -n,
          rabbit@n3,
          eval,
          'ra:force_delete_server(quorum_queues, {binary_to_atom(<<"%2F_orders">>), node()}).',
        ]
  - ctl: { node: n1, run: [rabbitmq-queues, add_member, --vhost, /, orders, rabbit@n3] }
  - expect: { cluster: whole }
  - expect: { members: orders, are: 3 }
  - publish: { to: orders, count: 20, via: n3 }
outcome:
  orders: { confirmed: all, lost: none }
  old: { queue: gone }

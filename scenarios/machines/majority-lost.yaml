name: majority-lost
question: Can a quorum queue be forced back from one survivor, and what does a lagging survivor lose?
description: >-
  n3 is cut off, the other two confirm more, and then they are lost for good. Forcing n3 to carry on alone brings back
  what it had, and not what it missed. The two commands are in RabbitMQ's source and not in its docs.
cluster: { metadataStore: khepri }
queues:
  orders: { type: quorum, node: n1 }
  legacy: { type: classic, node: n3 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, legacy, events], count: 300, via: n1 }
    as: replicated
  - expect: { caughtUp: orders }
  - isolate: n3
  - publish: { to: orders, count: 200, via: n1 }
    as: missed
  - destroy: [n1, n2]
  - ctl: { node: n3, run: [rabbitmqctl, force_standalone_khepri_boot] }
  - ctl:
      node: n3
      run: [rabbitmqctl, eval, 'rabbit_quorum_queue:force_shrink_member_to_current_member(<<"/">>, <<"orders">>).']
  - expect: { members: orders, are: 1 }
  - publish: { to: orders, count: 100, via: n3 }
    as: afterwards
outcome:
  orders:
    from:
      replicated: { lost: none }
      missed: { confirmed: all, lost: all }
      afterwards: { confirmed: all, lost: none }
  events: { queue: unreadable }

name: no-election
question: How does a quorum queue get a leader when all its members run and none calls an election?
description: >-
  After https://github.com/rabbitmq/rabbitmq-server/issues/15725, in which nodes lose power before they have saved their
  lists of members. That takes luck, so here each node drops its members and recovers the queues as it does at boot. The
  members start afresh, without their messages, and wait. One queue is told to hold an election, and the other takes the
  last resort.
cluster: { rabbitmq: 4.2.5 }
queues:
  elected: { type: quorum }
  forced: { type: quorum }
steps:
  - publish: { to: [elected, forced], count: 20, via: n1 }
    as: before
  - ctl:
      node: n1
      run:
        - rabbitmqctl
        - eval
        - >-
          {Nodes, Queues} = {rabbit_nodes:list_members(), rabbit_amqqueue:list()},
          [ok = ra:force_delete_server(quorum_queues, {Name, Node}) || Name <- ['%2F_elected', '%2F_forced'], Node <- Nodes],
          [{_, []} = erpc:call(Node, rabbit_quorum_queue, recover, [<<"/">>, Queues]) || Node <- Nodes], ok.
  - expect: { finding: no-leader, queue: elected }
  - ctl:
      node: n1
      run: [rabbitmqctl, -n, rabbit@n1, eval, 'ra:trigger_election({binary_to_atom(<<"%2F_elected">>), node()}).']
  - expect: { finding: no-leader, queue: forced }
  - ctl:
      node: n1
      run:
        [
          rabbitmqctl,
          -n,
          rabbit@n1,
          eval,
          'rabbit_quorum_queue:force_shrink_member_to_current_member(<<"/">>, <<"forced">>).',
        ]
  - ctl: { node: n1, run: [rabbitmq-queues, add_member, --vhost, /, forced, rabbit@n2] }
  - ctl: { node: n1, run: [rabbitmq-queues, add_member, --vhost, /, forced, rabbit@n3] }
  - expect: { cluster: whole }
  - expect: { members: [elected, forced], are: 3 }
  - publish: { to: [elected, forced], count: 20, via: n3 }
    as: after
outcome:
  elected: { from: { before: { lost: all }, after: { confirmed: all, lost: none } } }
  forced: { from: { before: { lost: all }, after: { confirmed: all, lost: none } } }

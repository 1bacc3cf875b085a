name: damaged-member
question: How is a member with a damaged segment file repaired?
description: >-
  The member crashes each time that it reads the file, while its node and its queue look well. It is removed and added
  again, and copies everything from the leader. The quorum queue's segment gets wrong bytes, once the write-ahead log is
  flushed into it. A stream's replica mends a zeroed segment by itself, so its files are made unreadable.
queues:
  orders: { type: quorum, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: orders, count: 20, size: 2000, via: n1 }
  - publish: { to: events, count: 20, via: n1 }
  - expect: { cluster: whole }
  - ctl:
      node: n3
      run:
        - rabbitmqctl
        - eval
        - >-
          [Log] = filelib:wildcard(rabbit:data_dir() ++ "/quorum/*/*.wal"), ra_log_wal:force_roll_over(ra_log_wal),
          (fun Flushed() -> not filelib:is_file(Log) orelse begin timer:sleep(20), Flushed() end end)(),
          [Segment | _] = filelib:wildcard(rabbit:data_dir() ++ "/quorum/*/*/*.segment"),
          {ok, File} = file:open(Segment, [read, write]), ok = file:pwrite(File, filelib:file_size(Segment) - 5000, <<0:512>>),
          [ok = file:change_mode(Name, 0) || Name <- filelib:wildcard(rabbit:data_dir() ++ "/stream/*/*")].
  - kill: n3
  - start: n3
  - expect: { finding: member-down, queue: orders, node: n3 }
  - expect: { finding: supervisor-gave-up, queue: orders, node: n3 }
  - ctl: { node: n1, run: [rabbitmq-queues, delete_member, --vhost, /, orders, rabbit@n3] }
  - ctl: { node: n1, run: [rabbitmq-queues, add_member, --vhost, /, orders, rabbit@n3] }
  - expect: { finding: member-down, queue: events, node: n3 }
  - ctl: { node: n1, run: [rabbitmq-streams, delete_replica, --vhost, /, events, rabbit@n3] }
  - ctl: { node: n1, run: [rabbitmq-streams, add_replica, --vhost, /, events, rabbit@n3] }
  - expect: { cluster: whole }
  - expect: { members: [orders, events], are: 3 }
  - publish: { to: [orders, events], count: 20, via: n3 }
outcome:
  orders: { confirmed: all, lost: none }
  events: { confirmed: all, lost: none }

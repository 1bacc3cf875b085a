name: stream-confirms-unwritten
question: Can a stream confirm messages that it never wrote?
description: >-
  Yes. What a node sends to the stream's writer during a cut is lost with their connection, and its later messages are
  written. When the writer changes, the node sends the earlier ones again, and they are taken for duplicates and
  confirmed. No upstream report was found, so docs/bugs/stream-confirms-unwritten.md describes it. It shows on 4.2.5 and
  4.3.6, and is not gone on any version that has been run. The scenario passes while the bug is there.
bug:
  seenOn: [4.2.5, 4.3.6]
  queueType: stream
  symptoms:
    - check: lost
      cause: unknown
      faults: [cut, isolate, partition]
      log:
        - Removing (timedout) connection
        - "_{queue}_* replica reader * exited with noconnection"
cluster: { rabbitmq: 4.2.5, config: { net_ticktime: 8 } }
queues:
  # The node of the first stream leads the stream coordinator. As n3 sees both ends of the cut, the writer stays on n1.
  first: { type: stream, node: n3 }
  events: { type: stream, node: n1, atStart: false }
steps:
  - declare: { queue: events }
  # The rate is low, because a channel is blocked once 256 of its messages to a stream are unconfirmed.
  - publish: { to: events, rate: 4, via: n2 }
    as: cut-off
  - publish: { to: events, rate: 4, via: n3 }
    as: connected
  - sleep: 2s
  # The cut outlasts net_ticktime, so the nodes drop their connection and what was waiting in it.
  - cut: { from: n1, to: n2 }
  - sleep: 15s
  - heal
  - expect: { available: events, via: n2 }
  - expect: { cluster: whole }
  - ctl: { node: n1, run: [rabbitmq-streams, restart_stream, events] }
  - expect: { available: events, via: [n2, n3] }
  - sleep: 2s
outcome:
  first: { lost: any }
  events:
    from:
      cut-off: { lost: some }
      connected: { lost: none }

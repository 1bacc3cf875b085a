name: stuck-dead-letters
question: How do at-least-once dead letters move on after their worker has ended?
description: The queue keeps them safely, and serves its clients as before, so nothing else shows that they are stuck.
cluster: { nodes: 1 }
queues:
  jobs:
    type: quorum
    deadLetter: dead
    arguments: { x-dead-letter-strategy: at-least-once, x-overflow: reject-publish }
  dead: { type: quorum }
steps:
  - publish: { to: jobs, count: 10 }
  - ctl:
      node: n1
      run:
        - rabbitmqctl
        - eval
        - >-
          [supervisor:terminate_child(rabbit_fifo_dlx_sup, Worker)
            || {_, Worker, _, _} <- supervisor:which_children(rabbit_fifo_dlx_sup)].
  - consume: { from: jobs, reply: reject, count: 10 }
  - expect: { finding: consumer-stuck, queue: jobs }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n1, stop_app] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n1, start_app] }
  - expect: { cluster: whole }
  - expect: { depth: dead, is: 10 }
outcome:
  dead: { lost: none }

name: dead-letter-node-down
question: What happens to dead letters while their queue's node is down?
description: >-
  By default dead-lettering is at most once, and they are lost. With the at-least-once strategy the quorum queue keeps
  each until its dead-letter queue has confirmed it.
cluster: { nodes: 3 }
queues:
  at-most-once: { type: quorum, node: n1, deadLetter: dead-a }
  at-least-once: { type: quorum, node: n1, deadLetter: dead-b }
  dead-a: { type: classic, node: n3 }
  dead-b: { type: classic, node: n3 }
steps:
  # The broker tries a dead letter again after three minutes, and rabbitmq.conf has no key to shorten that.
  - ctl:
      node: all
      run: [rabbitmqctl, eval, "application:set_env(rabbit, dead_letter_worker_publisher_confirm_timeout, 2000)."]
  - policy:
      name: safe-dead-letters
      pattern: ^at-least-once$
      definition: { dead-letter-strategy: at-least-once, overflow: reject-publish }
  - publish: { to: [at-most-once, at-least-once], count: 100 }
  - kill: n3
  - consume: { from: [at-most-once, at-least-once], reply: reject, count: 100, via: n1 }
  - expect: { depth: at-most-once, is: 0 }
  - expect: { depth: at-least-once, is: 100 }
  - start: n3
  - expect: { depth: at-least-once, is: 0, within: 60s }
outcome:
  dead-a: { lost: all }
  dead-b: { lost: none }

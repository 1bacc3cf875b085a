# "quorum-lab validate" finds mistakes in this file without Docker, and "quorum-lab run" runs it.
question: Does our queue outlive its leader?

cluster:
  nodes: 3 # called n1, n2 and n3
  rabbitmq: 4.3 # its newest release. Without this line, --rabbitmq chooses
  # config: { net_ticktime: 30 } # keys of rabbitmq.conf

queues:
  orders: { type: quorum, node: n1 } # or classic, or stream; "node" is where it is declared

steps:
  # With a rate, this goes on in the background until the steps end.
  - publish: { to: orders, rate: 100 }
  - sleep: 1s
  # Harsher faults: pause, isolate, loseMachine, powerCut.
  - kill: { leader: orders }
  - expect: { newLeader: orders, within: 30s }
  - expect: { available: orders, within: 30s }

# The lab then repairs the cluster, reads every queue to its end, and judges this.
outcome:
  orders: { lost: none, maxStall: 15s }

# Compose reads this file only when it is run by hand in this folder. The user and the password are both "lab";
# `docker compose port host1 15672` gives a node's management port, and 5672 its AMQP port.
x-built: &built
  build: ../cluster/images/host

x-configured: &configured
  volumes:
    - ../cluster/rabbitmq.conf:/etc/rabbitmq/conf.d/90-quorum-lab.conf:ro
    - ../cluster/enabled_plugins:/etc/rabbitmq/enabled_plugins:ro

services:
  host1: *built
  host2: { depends_on: [host1], pull_policy: never }
  host3: { depends_on: [host1], pull_policy: never }
  n1: *configured
  n2: *configured
  n3: *configured

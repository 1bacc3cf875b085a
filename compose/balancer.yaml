# Added to compose.yaml for a cluster with a load balancer. It starts after the hosts, whose names it looks up once.
services:
  balancer:
    image: ${QUORUM_LAB_BALANCER_IMAGE:?}
    init: true
    user: haproxy
    labels:
      quorum-lab.cluster: ${QUORUM_LAB_CLUSTER:?}
      quorum-lab.owner: ${QUORUM_LAB_OWNER:?}
      quorum-lab.kept: ${QUORUM_LAB_KEPT:?}
    ports: ["127.0.0.1:${QUORUM_LAB_BALANCER_5672:-}:5672"]
    environment:
      QUORUM_LAB_BALANCER:
    entrypoint:
      [sh, -ec, 'printf "%s\n" "$$QUORUM_LAB_BALANCER" >/tmp/haproxy.cfg && exec haproxy -db -f /tmp/haproxy.cfg']

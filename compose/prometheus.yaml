# Added to compose.yaml for a run with alert rules. The container idles until the cluster is ready and the lab starts
# Prometheus in it, so that no rule looks back on nodes that were still booting.
services:
  prometheus:
    image: ${QUORUM_LAB_PROMETHEUS_IMAGE:?}
    init: true
    labels:
      quorum-lab.cluster: ${QUORUM_LAB_CLUSTER:?}
      quorum-lab.owner: ${QUORUM_LAB_OWNER:?}
      quorum-lab.kept: ${QUORUM_LAB_KEPT:?}
    ports: ["127.0.0.1:${QUORUM_LAB_PROMETHEUS_9090:-}:9090"]
    entrypoint: [sleep, infinity]

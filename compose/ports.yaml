# Added to compose.yaml for a cluster with the plugin of a protocol. `npm run docs` writes it from the table of protocols.
services:
  host1: { ports: ["127.0.0.1:${QUORUM_LAB_HOST1_1883:-}:1883", "127.0.0.1:${QUORUM_LAB_HOST1_5552:-}:5552"] }
  host2: { ports: ["127.0.0.1:${QUORUM_LAB_HOST2_1883:-}:1883", "127.0.0.1:${QUORUM_LAB_HOST2_5552:-}:5552"] }
  host3: { ports: ["127.0.0.1:${QUORUM_LAB_HOST3_1883:-}:1883", "127.0.0.1:${QUORUM_LAB_HOST3_5552:-}:5552"] }
  host4: { ports: ["127.0.0.1:${QUORUM_LAB_HOST4_1883:-}:1883", "127.0.0.1:${QUORUM_LAB_HOST4_5552:-}:5552"] }
  host5: { ports: ["127.0.0.1:${QUORUM_LAB_HOST5_1883:-}:1883", "127.0.0.1:${QUORUM_LAB_HOST5_5552:-}:5552"] }
  host6: { ports: ["127.0.0.1:${QUORUM_LAB_HOST6_1883:-}:1883", "127.0.0.1:${QUORUM_LAB_HOST6_5552:-}:5552"] }
  host7: { ports: ["127.0.0.1:${QUORUM_LAB_HOST7_1883:-}:1883", "127.0.0.1:${QUORUM_LAB_HOST7_5552:-}:5552"] }

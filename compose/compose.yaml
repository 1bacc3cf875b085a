# A RabbitMQ cluster of up to seven nodes. By hand, in this folder:
#
#   docker compose up -d        three nodes; compose.override.yaml gives them their settings
#   docker compose down -v
#
# Each node is two containers. "hostN" owns the name, the address, the ports and the firewall, and outlives "nN", the
# broker, as a machine outlives a crashed process. Without it a dead node's name would stop resolving, and every
# look-up of it would stall the survivors.
name: quorum-lab

x-labels: &labels
  quorum-lab.cluster: ${QUORUM_LAB_CLUSTER:-by-hand}
  quorum-lab.owner: ${QUORUM_LAB_OWNER:-}
  quorum-lab.kept: ${QUORUM_LAB_KEPT:-true}

x-host: &host
  image: ${QUORUM_LAB_HOST_IMAGE:-quorum-lab/host}
  init: true
  cap_add: [NET_ADMIN]
  labels: *labels

x-broker: &broker
  image: ${QUORUM_LAB_BROKER_IMAGE:-rabbitmq:4.3-management}
  labels: *labels
  # A log driver that can be read back, whatever the engine's default.
  logging: { driver: json-file }
  environment:
    QUORUM_LAB_COOKIE: ${QUORUM_LAB_COOKIE:-by-hand}
    RABBITMQ_FEATURE_FLAGS:
    # By default each broker pins its busiest scheduler to the first core, which here is the same core for all of them.
    RABBITMQ_SCHEDULER_BIND_TYPE: u
    QUORUM_LAB_CONF:
    QUORUM_LAB_OWN_CONF:
    QUORUM_LAB_ADVERTISED:
    QUORUM_LAB_PLUGINS:
    QUORUM_LAB_DEFINITIONS:
    QUORUM_LAB_BALANCER:
    # What the lab was asked for, so that a later run can tell whether this cluster will do.
    QUORUM_LAB_PLAN:
  # Settings travel in the environment, because an engine in a VM may not see this machine's files.
  # The cookie goes into its file: RABBITMQ_ERLANG_COOKIE is applied so late that a booting node turns peers away.
  entrypoint:
    - sh
    - -ec
    - |
      if [ -n "$${QUORUM_LAB_CONF:-}" ]; then
        printf '%s\n' "$$QUORUM_LAB_CONF" >/etc/rabbitmq/conf.d/90-quorum-lab.conf
        printf '%s\n' "$$QUORUM_LAB_PLUGINS" >/etc/rabbitmq/enabled_plugins
        # Each line of these begins with the node that it is for. A broker refuses the setting of a plugin that is off.
        case $$QUORUM_LAB_PLUGINS in *rabbitmq_stream*) ;; *) QUORUM_LAB_ADVERTISED= ;; esac
        printf '%s\n' "$${QUORUM_LAB_OWN_CONF:-}" "$${QUORUM_LAB_ADVERTISED:-}" | sed -n "s/^$$(uname -n) //p" >>/etc/rabbitmq/conf.d/90-quorum-lab.conf
      fi
      if [ -n "$${QUORUM_LAB_DEFINITIONS:-}" ]; then
        printf '%s\n' "$$QUORUM_LAB_DEFINITIONS" >/etc/rabbitmq/quorum-lab-definitions.json
      fi
      # Behind a balancer, a node tells each client its name in its greeting.
      if [ -n "$${QUORUM_LAB_BALANCER:-}" ]; then
        name="-rabbit server_properties [{node,\"$$(uname -n)\"}]"
        export RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="$${RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS:-} $$name"
      fi
      cookie=/var/lib/rabbitmq/.erlang.cookie
      if [ ! -s $$cookie ]; then (umask 077 && printf %s "$$QUORUM_LAB_COOKIE" >$$cookie); fi
      # Engines allow from 1,024 open files, too few for many queues, to a billion, by which Erlang would size its tables.
      files=$$(ulimit -Hn)
      [ "$$files" != unlimited ] && [ "$$files" -le 65536 ] || files=65536
      ulimit -Sn $$files
      exec docker-entrypoint.sh rabbitmq-server

services:
  # The lab names each port. By hand, the engine chooses them.
  host1:
    <<: *host
    hostname: n1
    networks: { default: { aliases: [n1] } }
    ports: ["127.0.0.1:${QUORUM_LAB_HOST1_5672:-}:5672", "127.0.0.1:${QUORUM_LAB_HOST1_15672:-}:15672"]
  host2:
    <<: *host
    hostname: n2
    networks: { default: { aliases: [n2] } }
    ports: ["127.0.0.1:${QUORUM_LAB_HOST2_5672:-}:5672", "127.0.0.1:${QUORUM_LAB_HOST2_15672:-}:15672"]
  host3:
    <<: *host
    hostname: n3
    networks: { default: { aliases: [n3] } }
    ports: ["127.0.0.1:${QUORUM_LAB_HOST3_5672:-}:5672", "127.0.0.1:${QUORUM_LAB_HOST3_15672:-}:15672"]
  host4:
    <<: *host
    hostname: n4
    networks: { default: { aliases: [n4] } }
    ports: ["127.0.0.1:${QUORUM_LAB_HOST4_5672:-}:5672", "127.0.0.1:${QUORUM_LAB_HOST4_15672:-}:15672"]
    profiles: [large]
  host5:
    <<: *host
    hostname: n5
    networks: { default: { aliases: [n5] } }
    ports: ["127.0.0.1:${QUORUM_LAB_HOST5_5672:-}:5672", "127.0.0.1:${QUORUM_LAB_HOST5_15672:-}:15672"]
    profiles: [large]
  host6:
    <<: *host
    hostname: n6
    networks: { default: { aliases: [n6] } }
    ports: ["127.0.0.1:${QUORUM_LAB_HOST6_5672:-}:5672", "127.0.0.1:${QUORUM_LAB_HOST6_15672:-}:15672"]
    profiles: [large]
  host7:
    <<: *host
    hostname: n7
    networks: { default: { aliases: [n7] } }
    ports: ["127.0.0.1:${QUORUM_LAB_HOST7_5672:-}:5672", "127.0.0.1:${QUORUM_LAB_HOST7_15672:-}:15672"]
    profiles: [large]
  n1: { <<: *broker, network_mode: "service:host1", volumes: ["data1:/var/lib/rabbitmq"] }
  n2: { <<: *broker, network_mode: "service:host2", volumes: ["data2:/var/lib/rabbitmq"] }
  n3: { <<: *broker, network_mode: "service:host3", volumes: ["data3:/var/lib/rabbitmq"] }
  n4: { <<: *broker, network_mode: "service:host4", volumes: ["data4:/var/lib/rabbitmq"], profiles: [large] }
  n5: { <<: *broker, network_mode: "service:host5", volumes: ["data5:/var/lib/rabbitmq"], profiles: [large] }
  n6: { <<: *broker, network_mode: "service:host6", volumes: ["data6:/var/lib/rabbitmq"], profiles: [large] }
  n7: { <<: *broker, network_mode: "service:host7", volumes: ["data7:/var/lib/rabbitmq"], profiles: [large] }

networks:
  default: { labels: *labels }

volumes:
  data1: { labels: *labels }
  data2: { labels: *labels }
  data3: { labels: *labels }
  data4: { labels: *labels }
  data5: { labels: *labels }
  data6: { labels: *labels }
  data7: { labels: *labels }

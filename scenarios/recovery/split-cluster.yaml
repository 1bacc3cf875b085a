name: split-cluster
question: How does a node rejoin that Mnesia keeps partitioned, or that came back empty and formed a cluster of its own?
description: >-
  After a partition, the node on the smaller side is restarted. Then it loses its data and finds no peer, as the first pod
  does on a new volume. The others still count it as theirs, so they must forget it before it can join. Under Khepri on
  4.3.6 such an empty node is taken back by the leader of the metadata store.
cluster: { rabbitmq: 4.2.5, metadataStore: mnesia, discovery: list, config: { cluster_partition_handling: ignore } }
queues:
  orders: { type: quorum, node: n1 }
steps:
  - publish: { to: orders, count: 20, via: n1 }
  - blip: n3
  - expect: { finding: split-cluster, node: n3 }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n3, stop_app] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n3, start_app] }
  - expect: { cluster: whole }
  - ctl:
      node: n3
      run:
        - rabbitmqctl
        - eval
        - >-
          ok = file:write_file("/etc/rabbitmq/conf.d/99-alone.conf",
            ["cluster_formation.discovery_retry_limit = 1\n"
              | [["cluster_formation.classic_config.nodes.", Peer, " = nobody", Peer, "@n3\n"] || Peer <- ["1", "2"]]]),
          ok = rabbit:stop(), ok = file:del_dir_r(rabbit:data_dir()), rabbit:start().
  - expect: { finding: split-cluster, node: n3 }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n3, stop_app] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n1, forget_cluster_node, rabbit@n3] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n3, reset] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n3, join_cluster, rabbit@n1] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n3, start_app] }
  - ctl: { node: n1, run: [rabbitmq-queues, grow, rabbit@n3, all] }
  - expect: { cluster: whole }
  - expect: { members: orders, are: 3 }
  - publish: { to: orders, count: 20, via: n3 }
outcome:
  orders: { confirmed: all, lost: none }

name: settings-refused
question: Which settings of a 3.13 rabbitmq.conf stop a 4.x node from booting?
description: >-
  Version 1 of classic queues, a key that 4.0 removed, and any key or value that the broker does not know. A node that
  exits would end the run, so a running one is asked to read each line as its boot does. Each is matched against the
  answer that it should get, so that any other ends the run.
when: { rabbitmq: ">=4.0" }
cluster: { nodes: 1 }
queues:
  orders: { type: quorum }
steps:
  - ctl:
      node: n1
      run:
        - rabbitmqctl
        - eval
        - |
          Read = fun(Line) ->
            ok = file:write_file("/tmp/tried.conf", Line ++ "\n"),
            catch rabbit_prelaunch_conf:generate_config_from_cuttlefish_files(
              rabbit_prelaunch:get_context(), ["/tmp/tried.conf"], undefined)
          end,
          [_ | _] = Read("classic_queue.default_version = 2"),
          [{error, failed_to_prepare_configuration} = Read(Line) || Line <- [
            "classic_queue.default_version = 1",
            "mqtt.default_user = guest",
            "net_tiktime = 30",
            "cluster_partition_handling = pause-minority"]].
  - publish: { to: orders, count: 10 }

name: stopped-vhost
question: How is a vhost started again that does not run on its node?
description: The vhost's supervisor is ended, as it is when its message store cannot be recovered.
cluster: { nodes: 1 }
queues:
  jobs: { type: classic, vhost: tenant }
steps:
  - publish: { to: jobs, count: 20 }
  - ctl:
      node: n1
      run:
        - rabbitmqctl
        - eval
        - >-
          rabbit_vhosts:disable_reconciliation(),
          supervisor:terminate_child(rabbit_vhost_sup_sup, element(4, hd(ets:lookup(rabbit_vhost_sup_sup, <<"tenant">>)))).
  - expect: { finding: vhost-down, node: n1 }
  - ctl: { node: n1, run: [rabbitmqctl, list_vhosts, name, cluster_state, --formatter=json] }
  - ctl: { node: n1, run: [rabbitmqctl, -n, rabbit@n1, restart_vhost, --vhost, tenant] }
  - expect: { cluster: whole }
  - publish: { to: jobs, count: 20 }
outcome:
  jobs: { confirmed: all, lost: none }

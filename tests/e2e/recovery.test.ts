import { expect, test } from 'vitest';
import { repairsRun } from '../unit/check/repairs-run.js';
import { checkOf, eventsOf, runPassing, scenarioFile } from './lab.js';

test('a cluster grows by a node, whose broken members and damaged log are named and mended by the printed commands', async () => {
  const { result } = await runPassing(
    scenarioFile(`
cluster: { nodes: 2 }
queues:
  orders: { type: quorum, node: n1 }
  events: { type: stream, node: n1 }
steps:
  - publish: { to: [orders, events], count: 10, via: all }
  - expect: { cluster: whole }
  - addNode: n3
  - expect: { members: [orders, events], are: 2 }
  - ctl: { node: n1, run: [rabbitmq-queues, add_member, orders, rabbit@n3] }
  - ctl: { node: n1, run: [rabbitmq-streams, add_replica, events, rabbit@n3] }
  - expect: { cluster: whole }
  - ctl:
      node: n3
      run:
        - rabbitmqctl
        - eval
        - >-
          ok = ra:stop_server(quorum_queues, {'%2F_orders', node()}),
          [{_, Replica, _, _}] = supervisor:which_children(osiris_server_sup), sys:suspend(Replica).
  - publish: { to: [orders, events], count: 10, via: n1 }
  - expect: { finding: member-down, queue: orders, node: n3, for: 500ms }
  - expect: { finding: member-behind, queue: events, node: n3, for: 500ms }
  - ctl: { node: n1, run: [rabbitmq-queues, delete_member, --vhost, /, orders, rabbit@n3] }
  - ctl: { node: n1, run: [rabbitmq-queues, add_member, --vhost, /, orders, rabbit@n3] }
  - ctl: { node: n1, run: [rabbitmq-streams, delete_replica, --vhost, /, events, rabbit@n3] }
  - ctl: { node: n1, run: [rabbitmq-streams, add_replica, --vhost, /, events, rabbit@n3] }
  - expect: { cluster: whole }
  - publish: { to: [orders, events], count: 10, via: n3 }
  - publish: { to: orders, count: 10, size: 500000 }
  - expect: { cluster: whole }
  - kill: n3
  - corrupt: { node: n3, file: wal, bytes: 16 }
  - start: n3
  - expect: { finding: member-down, queue: orders, node: n3, for: 500ms }
  - wipeMember: { node: n3 }
  - start: n3
  - expect: { cluster: whole }
  - consume: { from: orders, count: 40, via: n3 }
outcome:
  orders: { confirmed: all, lost: none }
  events: { confirmed: all, lost: none }
`),
  );
  expect(repairsRun(eventsOf(result.dir)[0].scenario, result)).toMatchObject(Array(3).fill({ wasRun: true }));
  expect(eventsOf(result.dir).filter(({ type }) => type === 'crashed')).toMatchObject([
    { node: 'n3', reason: expect.stringContaining('wal_checksum_validation_failure') },
  ]);
  expect(checkOf(result, 'health').detail).toContain('3 nodes and 6 members of 2 queues');
});

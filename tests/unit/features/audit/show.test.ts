import { expect, test } from 'vitest';
import { auditPage } from '../../../../src/features/audit/report/audit.js';
import { toTerminal } from '../../../../src/report/document.js';
import { audit, policy, QUORUM, queue } from '../../definitions/definitions.js';

test('a queue that is said to keep every message is named if a limit drops some', () => {
  const dead = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'plain' };
  const queues = Object.entries({
    plain: {},
    short: { 'x-max-length': 5 },
    refusing: { 'x-max-length': 5, 'x-overflow': 'reject-publish' },
    retry: { 'x-message-ttl': 5, ...dead },
    idle: { 'x-expires': 5, ...dead },
  }).map(([name, args]) => queue(name, { ...QUORUM, ...args }));
  const facts = auditPage(audit({ queues }), { file: 'f', program: 'p' }).flatMap(({ body = [] }) =>
    body.flatMap((block) => block.facts ?? []),
  );
  expect(new Map(facts).get('Limits')).toMatch(/^In short and idle, /);
});

const textOf = (result, all) => toTerminal(auditPage(result, { file: 'f', program: 'p', all }), { width: 120 });

test.each([
  [3, 'ignore', 'continues', 'It can lose 2 of its 3 members.'],
  [3, 'pause_minority', 'stops', 'It can lose 1 of its 3 members. With more, pause_minority stops'],
  [4, 'pause_minority', 'stops', 'It can lose 1 of its 4 members.'],
  [2, 'pause_minority', null, 'Down until the node is back, since pause_minority stops the other.'],
])('the prose on %i mirrors under %s agrees with the JSON', (nodes, handling, service, prose) => {
  const file = { queues: [queue('q')], policies: [policy('ha', '', { 'ha-mode': 'all' })] };
  const result = audit(file, { nodes, rabbitmq: '3.13.7', conf: `cluster_partition_handling = ${handling}` });
  expect(result.queues[0].faults.majorityLoss.service).toBe(service);
  expect(textOf(result).replace(/\s+/g, ' ')).toContain(prose);
});

test('400 queues with much wrong take two screens, which name every finding, and all is behind --all', () => {
  const shapes = [
    (index) => [{ 'x-dead-letter-exchange': `missing${index}` }],
    (index) => [{ 'x-message-ttl': 9000 + index, 'x-expires': index }],
    () => [{ ...QUORUM, 'x-max-length': 9, 'x-overflow': 'reject-publish-dlx' }],
    () => [{ ...QUORUM, 'x-quorum-initial-group-size': 2 }],
    () => [{ 'x-queue-mode': 'lazy' }, { auto_delete: true }],
    () => [{ 'x-message-ttl': 'soon' }],
    () => [{}, { durable: false }],
    () => [{}, { type: 'quorum' }],
    () => [{ 'x-queue-type': 'stream' }, { vhost: 'other' }],
    () => [{}],
  ];
  const queues = Array.from({ length: 400 }, (_, index) =>
    queue(`service.queue.${index}`, ...shapes[index % 10](index)),
  );
  const policies = [policy('ha', '[0-4]$', { 'ha-mode': 'all' }), policy('cap', '1', { 'max-length': 9 })];
  const result = audit({ queues, policies }, { upgradeTo: '4.3', conf: 'net_tiktime = 1\nload_definitions = /d' });
  const text = textOf(result);
  expect(text.split('\n').length).toBeLessThanOrEqual(80);
  const ids = [...new Set(result.findings.map(({ id }) => id))];
  expect(ids.length).toBeGreaterThan(15);
  expect([...text.matchAll(/(?:ERROR|WARNING|INFO) +([\w-]+):/g)].map(([, id]) => id)).toEqual(ids);
  expect(textOf(result, true)).toContain('service.queue.390 at definitions.json:1: there is no exchange missing390');
});

import { expect, test } from 'vitest';
import { auditPage } from '../../../src/report/audit.js';
import { audit, QUORUM, queue } from './definitions.js';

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

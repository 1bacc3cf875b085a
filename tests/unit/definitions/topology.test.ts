// Cases in which the ways into the lab could differ. tests/e2e/like.test.ts asks a broker about the first.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readLike } from '../../../src/definitions/like.js';
import { modelOf } from '../../../src/features/audit/migration/production.js';
import { filesOf, rehearsalOf } from '../features/audit/migration/plans.js';
import { scratch } from '../scratch.js';
import { audit, binding, exchange, found, QUORUM, queue } from './definitions.js';

/** What `--like` imports, and what a plan does. */
function importsOf(definitions) {
  const file = join(scratch(), 'definitions.json');
  writeFileSync(file, JSON.stringify(definitions));
  return [readLike([file], {}).topology, JSON.parse(filesOf(definitions)['definitions.json'])];
}

test('an internal exchange is imported as internal', () => {
  const exchanges = [exchange('inner', 'topic', { internal: true }), exchange('outer', 'topic')];
  for (const imported of importsOf({ queues: [queue('orders')], exchanges }))
    expect(imported.exchanges.map(({ internal }) => internal)).toEqual([true, false]);
});

// Given the module's name, 4.3 lists the vhost's default as "quorum" but refuses its queues, and 3.13 refuses the vhost.
test("a default queue type that is given by its module's name is imported by its short name", () => {
  const vhosts = [{ name: '/', metadata: { default_queue_type: 'rabbit_quorum_queue' } }];
  for (const imported of importsOf({ vhosts, queues: [queue('orders', QUORUM)] }))
    expect(imported.vhosts).toEqual([{ name: '/', metadata: { default_queue_type: 'quorum' } }]);
});

test("a module's name is a type only in rabbitmq.conf", () => {
  const vhosts = [{ name: '/', metadata: { default_queue_type: 'rabbit_quorum_queue' } }];
  const file = { vhosts, queues: [queue('untyped'), queue('typed', QUORUM)] };
  expect(found('queue-refused', file, { rabbitmq: '4.3' })).toEqual([expect.stringMatching(/^untyped: /)]);
  expect(found('malformed-entry', file, { rabbitmq: '4.3' })).toEqual([expect.stringMatching(/states no type$/)]);
  expect(found('malformed-entry', { vhosts }, { rabbitmq: '3.13.7' })).toEqual([expect.stringMatching(/the vhost$/)]);
  expect(found('queue-refused', { queues: [queue('q', { 'x-queue-type': 'rabbit_quorum_queue' })] })).toHaveLength(1);
  const { queues } = audit({ queues: [queue('q')] }, { conf: 'default_queue_type = rabbit_quorum_queue' });
  expect(queues).toMatchObject([{ type: 'quorum', refused: null }]);
});

test("a plan's rehearsal follows dead letters through a binding between two exchanges", () => {
  const { production } = rehearsalOf(
    filesOf({
      queues: [queue('wait', { 'x-dead-letter-exchange': 'first' }), queue('dead')],
      exchanges: [exchange('first', 'fanout'), exchange('second', 'fanout')],
      bindings: [binding('first', 'second', '', { destination_type: 'exchange' }), binding('second', 'dead')],
    }),
  );
  expect(modelOf(production).audit.queues.find(({ name }) => name === 'wait').deadLetter.queues).toEqual(['dead']);
});

import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/package.js';
import { checkOf, run, runPassing, scenarioFile, verdicts } from './lab.js';

const EXAMPLES = packagePath('examples', 'clients');

test('an inbox and an idempotency key apply each message once, and their absence shows', async () => {
  const { result } = await runPassing('idempotent-consumer');
  expect(result.queues['with-inbox']).toMatchObject({ lost: 0, duplicated: 0 });
  expect(result.queues['no-inbox'].duplicated).toBeGreaterThan(0);
});

/** Sends and claims until its connection fails, and then does as its argument says. */
const BRITTLE = `
import { connect, queue } from ${JSON.stringify(join(EXAMPLES, 'connect.js'))};
const connection = connect();
const publisher = connection.createPublisher({ confirm: true });
connection.on('error', () => {
  if (process.argv[2] === 'crash') throw new Error('the broker went away');
  connection.unsafeDestroy();
});
process.on('unhandledRejection', () => {});
setInterval(() => {}, 1000);
await publisher.send({ routingKey: queue, messageId: 'only', durable: true }, 'x');
process.stdout.write('sent only\\nsent cut-sho');
`;

test('a careful publisher loses nothing, a naive one does, and one that crashes or stays away is reported', async () => {
  const file = scenarioFile(`
cluster: { nodes: 1 }
queues: { naive: {}, careful: {}, crashing: {}, absent: {} }
steps:
  - { client: { run: [node, naive-publisher.js], cwd: ${JSON.stringify(EXAMPLES)}, to: naive }, as: naive }
  - { client: { run: [node, careful-publisher.js], cwd: ${JSON.stringify(EXAMPLES)}, to: careful }, as: careful }
  - { client: { run: [node, brittle.mjs, crash], to: crashing }, as: crashing }
  - { client: { run: [node, brittle.mjs], to: absent, patience: 8s }, as: absent }
  - pause: n1
  - sleep: 2500ms
  - resume: n1
  - expect: { working: careful }
  - pause: n1
  - sleep: 500ms
  - kill: n1
  - start: n1
  - expect: { working: naive }
  - expect: { working: careful }
  - end: naive
  - killClient: careful
outcome:
  careful: { duplicated: some }
`);
  writeFileSync(join(dirname(file), 'brittle.mjs'), BRITTLE);
  const { exitCode, result } = await run(file);
  const unmet = Object.entries(verdicts(result)).filter(([, verdict]) => verdict !== 'pass');
  expect(Object.fromEntries(unmet)).toEqual({
    'lost:naive': 'fail',
    'client:crashing': 'fail',
    'client:absent': 'fail',
  });
  expect(exitCode).toBe(1);
  expect(checkOf(result, 'client:crashing').detail).toContain('code 1: Error: the broker went away');
  expect(checkOf(result, 'client:absent').detail).toContain('never reconnected');
  expect(result.queues.absent).toMatchObject({ claimed: 1, processed: 1 });
  expect(readFileSync(join(result.dir, 'client-4.log'), 'utf8')).toContain('sent cut-sho');
});

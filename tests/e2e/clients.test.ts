import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/base/package.js';
import { checkOf, lab, run, runPassing, scenarioFile, scratch, verdicts } from './lab.js';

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

test('no secret reaches a file or the terminal, and a repeat says which it lacks', async () => {
  const file = scenarioFile(`
sweep: { cluster.config.default_users.bob.password: [Hush-swept] }
cluster: { nodes: 1, config: { ssl_options.password: "Hush'config" } }
queues: { q: {} }
steps:
  - ctl: { node: n1, run: [rabbitmqctl, add_user, al, Hush-ctl] }
  - ctl: { node: n1, run: [rabbitmqctl, eval, '{ok, P} = application:get_env(rabbit, default_pass), logger:error("<~s>", [P]), {P, application:get_env(rabbit, ssl_options)}.'] }
  - client: { run: [node, tell.mjs], to: q, env: { API_TOKEN: Hush-env } }
`);
  const told = join(dirname(file), 'told');
  writeFileSync(
    join(dirname(file), 'tell.mjs'),
    `import { writeFileSync } from 'node:fs';
    const { API_TOKEN, OWN_SECRET, QUORUM_LAB_URL } = process.env;
    writeFileSync('told', new URL(QUORUM_LAB_URL).password);
    throw new Error([API_TOKEN, OWN_SECRET, QUORUM_LAB_URL].join(' '));`,
  );
  const out = scratch();
  const set = ['--set', 'cluster.config.anonymous_login_pass=Hush-set'];
  const { exitCode, stdout, stderr } = await lab(['run', file, '--out', out, ...set], { OWN_SECRET: 'Hush-own' });
  expect(exitCode, stderr).toBe(1);
  expect(stdout).toMatch(/Error: <redacted> <redacted> amqp:\/\/lab:<redacted>@/);

  const secrets = new RegExp(`hush|${readFileSync(told, 'utf8')}`, 'i');
  expect(stdout + stderr).not.toMatch(secrets);
  for (const name of readdirSync(out, { recursive: true })) {
    const path = join(out, name);
    expect(name + (statSync(path).isFile() ? readFileSync(path, 'utf8') : ''), name).not.toMatch(secrets);
  }
  const [result] = JSON.parse((await lab(['check', out, '--json'])).stdout).runs;
  expect(verdicts(result).run).toBe('pass');
  expect(result).toEqual(JSON.parse(readFileSync(join(result.dir, 'result.json'), 'utf8')));
  expect(readFileSync(join(result.dir, 'n1.log'), 'utf8')).toContain('<<redacted>>');
  expect(await lab(['run', join(result.dir, 'scenario.yaml'), '--out', out])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('steps.3.client.env.API_TOKEN'),
  });
});

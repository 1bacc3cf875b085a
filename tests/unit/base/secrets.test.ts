import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { commandLine } from '../../../src/base/formatting.js';
import { concealed, standInsOf } from '../../../src/base/secrets/conceal.js';
import { isSecretName } from '../../../src/base/secrets/find.js';
import { forget, hidden, redactor, remember, rememberVariables } from '../../../src/base/secrets/hide.js';
import { weighOptions } from '../../../src/features/decide/decision.js';
import { renderAdr } from '../../../src/features/decide/report/adr.js';
import { parseRequirements } from '../../../src/features/decide/requirements.js';
import { faultTrial } from '../../../src/features/decide/trials.js';
import { FORMAT } from '../../../src/history/events.js';
import { readHistory } from '../../../src/history/reader.js';
import { HistoryWriter } from '../../../src/history/writer.js';
import { select } from '../../../src/load/catalogue.js';
import { loadScenario } from '../../../src/load/file.js';
import { plan } from '../../../src/load/plan.js';
import { parseScenario } from '../../../src/scenario/parse.js';
import { scenarioSchema } from '../../../src/scenario/schema.js';
import { reserveFolders } from '../../../src/store/folder.js';
import { ClientProgram } from '../../../src/workload/client-program.js';
import { scratch } from '../scratch.js';
import { failover, judged, times } from '../stats/runs.js';

function knowing(secret) {
  remember(secret);
  onTestFinished(() => forget(secret));
  return secret;
}

function planOf(scenario, settings = {}) {
  return plan({ selected: [{ scenario, source: 's.yaml' }], versions: ['4.2.5'], seed: 1, settings });
}

test('a secret is told by its name', () => {
  const secret = `auth_ldap.dn_lookup_bind.password stomp.default_pass cluster_formation.aws.secret_key PGPASSWORD
    management.oauth_client_secret cluster_formation.consul.acl_token STRIPE_KEY apiKey --password DB_PASSWORD_PROD`;
  const plain = `password_hashing_module auth_oauth2.token_endpoint credential_validator.min_length PWD OLDPWD bypass
    ROUTING_KEY x-dead-letter-routing-key TOKEN_FILE queues.token.type ssl_options.keyfile passive`;
  expect(secret.split(/\s+/).filter((name) => !isSecretName(name))).toEqual([]);
  expect(plain.split(/\s+/).filter(isSecretName)).toEqual([]);
});

test.each([
  ['Error: amqp://lab:§@127.0.0.1:5672/%2F, amqps://b:§@h', 'p@s/s'],
  ['amqp://user:§@host', 'two words'],
  ['{"src-uri":"amqp://a:§@h","dest-uri":"amqp://h","src-queue":"q@x"}', 'pw'],
  ['amqp%3A%2F%2Fa%3A§%40h', 'pw'],
  ['https://§@example.test/x', 'a'.repeat(30)],
  ['amqps://h?heartbeat=5&password=§&verify=none', 'pw'],
  ['{"user":"a","password":"§"}', 'a \\"b'],
  ['run=["{\\"password\\":\\"§\\"}"]', 'pw'],
  ["{ username: 'a', password: '§' }", 'pw'],
  ['[{default_pass,<<"§">>},{default_user,<<"lab">>}]', 'pw'],
  ['ssl_options.password = §', 'pw'],
  ['Running x (a.password=§), seed 1', 'p,w'],
  ['it needs "psql --password § -h x" to succeed', 'pw'],
  ['rabbitmqctl add_user al §', 'pw'],
  ['rabbit_auth_backend_internal:add_user(<<"al">>, <<"§">>, <<"x">>).', 'pw'],
  ['Authorization: Basic §', 'bGFiOnNlY3JldHNlY3JldA=='],
])('a secret shows by its place in %s', (text, secret) => {
  expect(hidden(text.replaceAll('§', secret))).toBe(text.replaceAll('§', '<redacted>'));
  expect(hidden(text.replaceAll('§', '<redacted>'))).toBe(text.replaceAll('§', '<redacted>'));
});

test.each([
  'GET http://127.0.0.1:15672/api/nodes/rabbit@n1',
  'amqp://host:5672 is rabbit@n1',
  "PLAIN login refused: user 'al' - invalid credentials",
  'invalid token: expired',
  'amqp://redacted@host?password=redacted-2',
])('%s holds none', (text) => {
  expect(hidden(text)).toBe(text);
});

test('a remembered secret is hidden however it is quoted, encoded or cut short', () => {
  const secret = knowing(`it's "so"  hush/hush`);
  const forms = [
    JSON.stringify(secret),
    commandLine([JSON.stringify(secret)]),
    encodeURIComponent(secret),
    Buffer.from(secret).toString('base64'),
    secret.replace(/\s+/g, ' '),
    `${secret.slice(0, -2)}… and more`,
    'x'.repeat(300) + secret.slice(0, -2),
  ];
  for (const form of forms) expect(hidden(form)).toMatch(/^['"x]*<redacted>['"]*(… and more)?$/);
});

test('a short secret is hidden as a word, and not inside others', () => {
  knowing('read');
  expect(hidden('read: already ready')).toBe('<redacted>: already ready');
});

test("the lab's own variables are remembered by their names and their URLs", () => {
  rememberVariables({ API_TOKEN: 'inherited-1', DB: 'pg://a:inherited-2@h', HOME: '/home/al', USE_TOKEN: 'true' });
  expect(hidden('inherited-1 inherited-2 /home/al true')).toBe('<redacted> <redacted> /home/al true');
});

test('no built-in scenario is taken to hold a secret', () => {
  for (const { scenario } of select(['all'])) expect(concealed(scenario)).toEqual(scenario);
});

const SCENARIO = `
question: Does amqp://a:Hush0@h work?
sweep: { steps.1.ctl.run.4: [Hush1, Hush2] }
cluster: { config: { ssl_options.password: 987654321, net_ticktime: 5 } }
queues: { env: { arguments: { x-note: "amqp://a:Hush3@h" } } }
steps:
  - ctl: { node: n1, run: [rabbitmqctl, add_user, al, Hush1] }
  - client: { run: [app, --token, Hush4, Hush5], to: env, env: { DB_PASSWORD: Hush5, MODE: fast }, cwd: / }
`;

test('a saved scenario has no secret, is valid, says what it lacks, and runs again once given that', () => {
  const out = scratch();
  const planned = planOf(parseScenario(SCENARIO, 's.yaml'));
  const folders = reserveFolders(out, planned);
  expect(readdirSync(out)).toEqual(['index.json', 's-redacted-2-4.2.5', 's-redacted-4.2.5']);
  expect(JSON.stringify(concealed(planned.runs.map(({ slug, ...run }) => run)))).not.toMatch(/Hush|987654321/);

  folders[0].saveScenario(planned.runs[0].scenario);
  const saved = loadScenario(folders[0].path('scenario.yaml'));
  const paths = [
    'cluster.config.ssl_options.password',
    'queues.env.arguments.x-note',
    'steps.1.ctl.run.4',
    'steps.2.client.run.3',
    'steps.2.client.run.4',
    'steps.2.client.env.DB_PASSWORD',
  ];
  expect(standInsOf(saved)).toEqual(paths);
  expect(() => reserveFolders(out, planOf(saved))).toThrow(paths.join(', '));
  expect(reserveFolders(out, planOf(saved, Object.fromEntries(paths.map((path) => [path, 'given']))))).toHaveLength(1);
});

test.each(['quorum', 'rabbitmqctl', 'orders', 'drop-head', 'some'])(
  'the password %s changes no name or keyword',
  (word) => {
    knowing(word);
    const scenario = parseScenario(
      `queues: { orders: {}, config: { arguments: { x-overflow: drop-head, x-dead-letter-routing-key: orders } } }
steps:
  - ctl: { node: n1, run: [rabbitmqctl, set_parameter, federation-upstream, up, '{"queue":"orders"}'] }
  - publish: { to: orders, count: 1 }
outcome: { orders: { refused: some } }`,
      's.yaml',
    );
    expect(scenarioSchema.parse(concealed(scenario))).toEqual(scenario);
  },
);

test('the command that repeats a run can still be pasted into a shell', () => {
  const commandWith = (secret) =>
    commandLine(['run', "it's a.yaml", '--set', `a.password=${secret}`, '--set', `b.token="${secret}"`]);
  expect(concealed({ command: commandWith('pw') }).command).toBe(commandWith('<redacted>'));
});

test('bindings that differ only in a secret still differ, and still match what the broker shows', () => {
  const [a, b, again] = ['a', 'b', 'a'].map((token) => concealed({ arguments: { token } }));
  expect(a).toEqual(again);
  expect(a).not.toEqual(b);
});

test('the history is sealed without its secrets, the judge hears the same, and ids stay', async () => {
  const secret = knowing('hush-hush');
  const file = join(scratch(), 'history.jsonl');
  const [heard, read] = [[], []];
  const writer = new HistoryWriter(file, { event: (event) => heard.push(event), failure: () => {} });
  writer.record({ type: 'start', format: FORMAT, environment: { command: `run --set a=${secret}` } });
  writer.record({ type: 'crashed', node: 'n1', reason: `bad ${secret}` });
  writer.record({ type: 'claim', client: 1, id: 'token=1' });
  writer.close({ how: 'failed', reason: secret });
  expect(await readHistory(file, (event) => read.push(event))).toBeUndefined();
  expect(read).toEqual(heard);
  expect(JSON.stringify(read)).not.toContain(secret);
  expect(read[2].id).toBe('token=1');
});

test('a claim that holds a secret is not recorded, and the run does not count', async () => {
  const secret = knowing('0123456789abcdef01234567');
  const [events, folder] = [[], scratch()];
  const context = { nextClient: () => 1, history: { record: (event) => events.push(event) } };
  const script = `console.log('sent a\\nsent to amqp://lab:${secret}@h\\nsent ${secret}')`;
  const step = { number: 1, verb: 'client', args: { run: [process.execPath, '-e', script], to: ['q'] } };
  const node = { name: 'n1', protocol: 'amqp091', host: '127.0.0.1', port: 1, username: 'lab', password: secret };
  const setUp = { endpoints: [node], others: [], management: node, vhost: '/', queue: 'q' };
  await new ClientProgram(context, step, { ...setUp, state: folder, log: join(folder, 'log') }).run();
  await expect.poll(() => events.at(-1).type, { timeout: 20_000 }).toBe('exited');
  expect(events.map(({ type }) => type)).toEqual(['program', 'claim', 'abandoned', 'exited']);
  expect(JSON.stringify(events) + readFileSync(join(folder, 'log'), 'utf8')).not.toContain(secret);
});

test('a decision reuses the runs of an option that has a secret, and its record does not show that', () => {
  const options = { a: { type: 'quorum', config: { 'ssl_options.password': 'Hush-option' } } };
  const file = parseRequirements(
    JSON.stringify({ title: 'T', requirements: [{ survive: 'crash' }], options }),
    'r.yaml',
  );
  const scenario = concealed(faultTrial(file, 'a', file.requirements[0]).scenario);
  const decision = weighOptions(
    file,
    times(3, () => ({ scenario, result: judged(failover()) })),
  );
  expect(decision.chosen).toBe('a');
  expect(renderAdr(file, decision, 'decide')).not.toContain('Hush');
});

test("alert rules and alerts are saved without their labels' secrets, and the rules stay PromQL", () => {
  const expr = 'x{api_token=~"Hush-a.*", password!="Hush-b", secret=`Hush-c`, job="rabbitmq"} > 0';
  const rule = { alert: 'A', expr, labels: { api_token: 'Hush-label', severity: 'page' } };
  const { alerts } = concealed({ alerts: { labels: { db_password: 'Hush-all' }, groups: [{ rules: [rule] }] } });
  expect(JSON.stringify(alerts)).not.toContain('Hush');
  expect(alerts.groups[0].rules[0].labels.severity).toBe('page');
  expect(alerts.groups[0].rules[0].expr.replace(/<redacted(-\d+)?>/g, '')).toBe(
    'x{api_token=~"", password!="", secret=``, job="rabbitmq"} > 0',
  );
  const copy = `is ${knowing('Hush-label')}`;
  const [one, other] = ['Hush-1', 'Hush-2'].map(
    (token) => concealed({ type: 'alert', labels: { token, copy, instance: 'n1:15692' } }).labels,
  );
  expect(JSON.stringify([one, other])).not.toContain('Hush');
  expect(one.instance).toBe('n1:15692');
  expect(one).not.toEqual(other);
});

test.each([
  'amqp://PLANTED@host',
  'amqp://PLANTED:PLANTED PLANTED@PLANTED@host/vhost',
  'amqp%3A%2F%2FPLANTED%3APLANTED%40host',
  'amqp://host?mykey=PLANTED&passcode=PLANTED;auth_sig=PLANTED',
  'https://host/?key=amqp://a:b c@host/PLANTED',
  'https://host?cookie=PLANTED&credentials=PLANTED',
  'https://host --password PLANTED',
])('a name loses the credentials of %s, and stays the same when it is read back', (name) => {
  const redacted = redactor()(name);
  expect(redacted).not.toContain('PLANTED');
  expect(redactor()(redacted)).toBe(redacted);
});

test('two names never become one, and a name with no credentials of a URI stays', () => {
  const kept = ['token=abc', 'amqp:///%2F', 'amqp://host:5672/vhost?heartbeat=5'];
  expect(['amqp://a:1@host', 'amqp://a:2@host', 'amqp://a:1@host', ...kept].map(redactor())).toEqual([
    ...['amqp://redacted@host', 'amqp://redacted-2@host', 'amqp://redacted@host'],
    ...kept,
  ]);
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { UsageError } from '../../../src/base/errors.js';
import { loadScenario } from '../../../src/load/file.js';
import { parseScenario } from '../../../src/scenario/parse.js';
import { scratch } from '../scratch.js';

const QUEUES = 'queues:\n  orders: {}\n  legacy: { type: classic }\n';
const steps = (...lines) => `${QUEUES}steps:\n${lines.map((line) => `  - ${line}\n`).join('')}`;
const top = (line) => `${line}\n${steps('sleep: 1s')}`;
const queues = (...lines) => `queues:\n${lines.map((line) => `  ${line}\n`).join('')}steps: [sleep: 1s]\n`;
const config = (pair) => top(`cluster: { config: { ${pair} } }`);
const parse = (text) => parseScenario(text, 'my.yaml');

function refusalOf(text) {
  try {
    parse(text);
  } catch (error) {
    expect(error).toBeInstanceOf(UsageError);
    return error.message;
  }
  return 'it was accepted';
}

test('a refusal gives the place, the cause and a suggestion', () => {
  expect(refusalOf(steps('kil: n1'))).toBe('my.yaml:5:5: unknown step "kil" (did you mean "kill"?)');
});

// » marks the place that the message must point at.
test.each([
  ['an unknown top key', top('»outcomes: {}'), 'unknown key "outcomes" (did you mean "outcome"?)'],
  [
    'an unknown key of a step',
    steps('publish: { to: orders, count: 1, »persistant: false }'),
    'unknown key "persistant" (did you mean "persistent"?)',
  ],
  [
    'an unknown key of an outcome',
    top('outcome: { orders: { »lots: none } }'),
    'unknown key "lots" (did you mean "lost"?)',
  ],
  [
    'an unknown expectation',
    steps('expect: { »availble: orders }'),
    'unknown expectation "availble" (did you mean "available"?)',
  ],
  ["another expectation's key", steps('expect: { unavailable: orders, »within: 1s }'), 'unknown key "within"'],
  ['an unknown queue type', queues('a: { type: »quorom }'), '"quorom" (did you mean "quorum"?)'],
  ['an unknown amount', top('outcome: { orders: { lost: »non } }'), '"non" (did you mean "none"?)'],
  ['an unknown queue', steps('publish: { to: »order, count: 1 }'), 'unknown queue "order" (did you mean "orders"?)'],
  [
    'an unknown queue in a list',
    steps('consume: { from: [orders, »legcy] }'),
    'unknown queue "legcy" (did you mean "legacy"?)',
  ],
  ['a queue that is listed twice', steps('consume: { from: [orders, »orders] }'), '"orders" is listed twice'],
  ['an unknown queue in a target', steps('kill: { leader: »constructor }'), 'unknown queue "constructor"'],
  [
    'an unknown queue in the outcome',
    top('outcome: { »ordres: {} }'),
    'unknown queue "ordres" (did you mean "orders"?)',
  ],
  ['an unknown role', steps('kill: { »leder: orders }'), '"leder" (did you mean "leader"?)'],
  [
    'an unknown exchange',
    steps('publish: { to: orders, count: 1, exchange: »amq.fanot }'),
    '(did you mean "amq.fanout"?)',
  ],
  ['a node beyond the cluster', steps('kill: [n1, »n4]'), 'unknown node "n4": the cluster has n1, n2, n3'],
  ["a queue's node beyond the cluster", queues('a: { node: »n0 }'), 'unknown node "n0"'],
  ['a misspelt name from as', steps('{ kill: n1, as: victim }', 'start: »victm'), '"victm" (did you mean "victim"?)'],
  ['a name used before it is given', steps('start: »victim', '{ kill: n1, as: victim }'), 'unknown node "victim"'],
  [
    'asking whether a queue is available, when only a program publishes to it',
    steps('client: { run: [app], to: orders }', 'expect: { available: »orders }'),
    'or expect "working"',
  ],
  ['a vhost that would be a step up in a path', queues('orders: { vhost: ».. }'), 'management API'],
  ["a client's name as a target", steps('{ consume: { from: orders }, as: app }', 'kill: »app'), 'unknown node "app"'],
  ["nodes' name as a client", steps('{ kill: n1, as: victim }', 'end: »victim'), 'unknown client "victim"'],
  ['a name given twice', steps('{ kill: n1, as: x }', '{ kill: n2, as: »x }'), 'already called "x"'],
  ['a name that means something', steps('{ kill: n1, as: »down }'), '"down" already means something'],
  ['a name for nothing', steps('{ sleep: 1s, »as: nap }'), 'remove "as"'],
  [
    'an unknown publisher',
    `${steps('{ publish: { to: orders, count: 1 }, as: app }')}outcome: { orders: { from: { »ap: {} } } }`,
    '"ap"',
  ],
  ['a duration with no unit', steps('sleep: »5'), 'a duration with its unit'],
  ['a duration in words', steps('expect: { available: orders, within: »5 seconds }'), 'a duration with its unit'],
  ['a negative duration', steps('sleep: »-1s'), 'a duration'],
  ['a hold of no time', steps('expect: { unavailable: orders, for: »0s }'), 'at least 1ms'],
  ['an endless duration', steps('sleep: »25h'), 'limit is 24h'],
  ['no nodes', top('cluster: { nodes: »0 }'), 'whole number from 1'],
  ['half a message', steps('publish: { to: orders, count: »1.5 }'), 'whole number'],
  ['a rate that is no number', steps('publish: { to: orders, rate: ».nan }'), 'messages per second'],
  ['a rate that is no number, by its own name', steps('publish: { to: orders, rate: ».inf }'), /per second(?!.*null)/],
  ['yes for true', steps('publish: { to: orders, count: 1, persistent: »yes }'), 'true or false'],
  ['a bad version', top('cluster: { rabbitmq: »newest }'), 'a RabbitMQ version'],
  ['a bad range', top('when: { rabbitmq: »newer }'), 'a version range'],
  ['a missing key', steps('publish: »{ count: 1 }'), '"to" is missing'],
  ['no steps', `»${QUEUES}`, '"steps" is missing'],
  ['an empty list of steps', `${QUEUES}steps: »[]`, 'at least one step'],
  ['no queues', 'queues: »{}\nsteps: [sleep: 1s]', 'at least one queue'],
  ['an empty target', steps('kill: »[]'), 'empty'],
  ['an expectation of nothing', steps('expect: { exists: »{} }'), 'name some'],
  ['a verb with no value', steps('»kill'), '"kill" needs a value'],
  ['two verbs in a step', steps('{ kill: n1, »sleep: 1s }'), '"kill" and "sleep"'],
  ['both rate and count', steps('publish: »{ to: orders, rate: 1, count: 1 }'), 'either "rate" or "count"'],
  ['neither rate nor count', steps('publish: »{ to: orders }'), 'either "rate" or "count"'],
  [
    'retries without confirms',
    steps('publish: { to: orders, count: 1, confirms: false, retry: »1s }'),
    'needs confirms',
  ],
  [
    'a routing key without an exchange',
    steps('publish: { to: orders, count: 1, routingKey: »k }'),
    'needs an "exchange"',
  ],
  ['any among nodes', steps('publish: { to: orders, count: 1, via: [n1, »any] }'), '"any"'],
  ['a requeue with autoAck', steps('consume: { from: orders, autoAck: true, reply: »requeue }'), 'autoAck'],
  ['an election of a classic queue', steps('expect: { newLeader: »legacy }'), 'needs a quorum queue'],
  ['a follower of a classic queue', steps('kill: { follower: »legacy }'), 'is a classic queue'],
  ['a quorum queue that is not durable', queues('a: { durable: »false }'), 'type: classic'],
  ['more members than nodes', queues('a: { members: »5 }'), 'cluster.nodes'],
  ['members without the first leader', queues('a: { members: »[n2, n3] }'), 'declared on n1'],
  ['a type said twice', queues('a: { arguments: { x-queue-type: »classic } }'), 'contradicts "type"'],
  ['its own dead-letter queue', queues('a: { deadLetter: »a }'), 'its own dead-letter queue'],
  ['dead letters across vhosts', queues('a: { deadLetter: »b }', 'b: { vhost: v }'), 'own vhost'],
  ['two labels for one queue', queues('»a: {}', 'b: { name: a }'), 'both define "a"'],
  ['a label that a copy has', queues('»a: { copies: 2 }', 'a-2: { name: b }'), 'both define'],
  ["a program that is not RabbitMQ's", steps('ctl: { node: n1, run: [»sh, -c, x] }'), '"sh"'],
  ['a second line in a setting', config('a: »"1\\nloopback_users = none"'), 'one line'],
  ["a second line in a setting's key", config('»"a = 1\\nb": 2'), 'a rabbitmq.conf key'],
  ['a comment in a setting', config('a: »"1 # 2"'), '"#"'],
  ['a substitution in a setting', config('a: »"$(HOME)"'), '"$("'],
  ['a substitution after a line separator', config('a: »"x\\u2028$(HOME)"'), '"$("'],
  ['a nested setting', config('a: »{ b: 1 }'), 'with dots'],
  ["one of the lab's own settings", config('»default_pass: x'), 'the lab needs this setting'],
  ['Erlang in a plugin', top('cluster: { plugins: [»"a]. b"] }'), 'expected a plugin'],
  ['a control character in a name', top('name: »"a\\e[2J"'), 'control characters'],
  ['the name __proto__', queues('»__proto__: {}'), 'cannot be used'],
  ['an empty file', '»', 'empty'],
  ['a list for a scenario', '»- kill: n1', 'a mapping'],
  ['a tab', 'queues:\n»\ta: {}', 'tabs'],
  ['a key given twice', queues('a: {}', '»a: {}'), 'twice'],
  ['two documents', `${steps('sleep: 1s')}»---\na: 1`, 'one in each file'],
  ['an alias with no anchor', steps('»*nap'), 'no anchor'],
  ['an alias inside its anchor', queues('a: &a { arguments: »*a }'), 'its own anchor'],
])('%s is refused where it is', (_, marked, cause) => {
  const before = marked.slice(0, marked.indexOf('»')).split('\n');
  const [first] = refusalOf(marked.replace('»', '')).split('\n');
  expect(first).toMatch(cause);
  expect(first.split(' ')[0]).toBe(`my.yaml:${before.length}:${before.at(-1).length + 1}:`);
});

test('several problems are told at once, in the order of the file', () => {
  const message = refusalOf(`outcome: { x: {} }\n${steps('kill: n8', 'kill: n9')}`);
  expect(message.match(/^my\.yaml:\d+/gm)).toEqual(['my.yaml:1', 'my.yaml:6', 'my.yaml:7']);
});

describe('a good scenario', () => {
  test('needs only queues and steps', () => {
    expect(parse(steps('publish: { to: orders, count: 1 }', 'consume: { from: orders }'))).toMatchObject({
      name: 'my',
      cluster: { nodes: 3 },
      queues: { orders: { type: 'quorum', node: 'n1', vhost: '/', durable: true } },
      steps: [
        { publish: { to: ['orders'], persistent: true, mandatory: true, confirms: true } },
        { consume: { reply: 'ack', autoAck: false } },
      ],
    });
  });

  const numbers = `when: { rabbitmq: 4.10 }\ncluster: { rabbitmq: 4.10 }\n${steps(
    'publish: { to: orders, count: 1, exchange: amq.direct, routingKey: 007 }',
    'ctl: { node: n1, run: [rabbitmqctl, x, 0.10] }',
  )}`;
  const anchors = 'queues:\n  a: &q { type: classic }\n  b: { <<: *q, node: n2 }\nsteps: [&nap { sleep: 1s }, *nap]';

  test('keeps unquoted versions, routing keys and words as they were written', () => {
    expect(parse(numbers)).toMatchObject({
      when: { rabbitmq: '4.10' },
      cluster: { rabbitmq: '4.10' },
      steps: [{ publish: { routingKey: '007' } }, { ctl: { run: ['rabbitmqctl', 'x', '0.10'] } }],
    });
  });

  test("keeps a number in a binding's arguments a number, whatever its key", () => {
    const { bindings } = parse(
      top('bindings: [{ exchange: amq.headers, queue: orders, arguments: { run: 5, lap: 5 } }]'),
    );
    expect(bindings[0].arguments).toEqual({ run: 5, lap: 5 });
  });

  test('may use anchors and merges', () => {
    expect(parse(anchors)).toMatchObject({
      queues: { b: { type: 'classic', node: 'n2' } },
      steps: [{ sleep: '1s' }, { sleep: '1s' }],
    });
  });

  test.each([
    ['numbers', numbers],
    ['anchors', anchors],
    ['odd labels', queues('"1": {}', '"null": { deadLetter: "1" }', '"a: b #c": { copies: 2 }')],
    [
      'names',
      steps(
        '{ kill: { follower: orders }, as: x }',
        'start: [x, down]',
        'publish: { to: orders, rate: 0.5, via: any }',
      ),
    ],
  ])('with %s parses to the same thing once resolved and saved', (_, text) => {
    expect(parseScenario(stringify(parse(text)), 'scenario.yaml')).toEqual(parse(text));
  });
});

describe('a file', () => {
  const text = top('description: Grüße');
  const load = (bytes) => {
    const file = join(scratch(), 'my.yaml');
    writeFileSync(file, bytes);
    return loadScenario(file);
  };

  test.each([
    ['UTF-8 with a mark and CRLF', Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`)],
    ['UTF-16LE with a mark', Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['UTF-16BE with a mark', Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
  ])('may be in %s', (_, bytes) => {
    expect(load(bytes)).toEqual(parse(text));
  });

  test('that cannot be read is refused with the reason', () => {
    expect(() => load(Buffer.from(text, 'latin1'))).toThrow(/my\.yaml:1:16: .*UTF-8/);
    expect(() => load(Buffer.from(text, 'utf16le'))).toThrow(/my\.yaml:1:2: .*UTF-16 with no byte-order mark/);
    expect(() => load(Buffer.from(text, 'utf16le').swap16())).toThrow(/my\.yaml:1:1: .*UTF-16 with no byte-order mark/);
    expect(() => loadScenario(scratch())).toThrow(/a folder/);
    expect(() => loadScenario(join(scratch(), 'x.yaml'))).toThrow(/x\.yaml.*no such file/);
  });
});

test.each([
  ['```yaml\nqueues: { q: {} }\nsteps: [sleep: 1s]\n```\n', 'my.yaml:1:1: this is a Markdown fence'],
  ['name:\u00a0mine\nqueues: { q: {} }\nsteps: [sleep: 1s]\n', 'my.yaml:1:6: this is a no-break space'],
  ['cluster: { nodes: "3" }\nqueues: { q: {} }\nsteps: [sleep: 1s]\n', 'not "3" (remove the quotes)'],
])('the pasted text %j is refused with its real cause', (text, cause) => {
  expect(refusalOf(text)).toContain(cause);
});

test.each([
  [
    'a total of queues beyond the limit',
    `queues: { ${Array.from({ length: 11 }, (_, n) => `q${n}: { copies: 1000 }`)} }\nsteps: [sleep: 1s]`,
    /11,000 queues: the limit is 10,000/,
  ],
  [
    'a refusal of a step that cannot be refused',
    'queues: { q: {} }\nsteps: [{ kill: n1, refused: x }]',
    /unknown key "refused"/,
  ],
  [
    'a refusal of several requests',
    'queues: { q: { copies: 2 } }\nsteps: [{ delete: q, refused: x }]',
    /name one queue/,
  ],
  [
    'a failed boot with no reason',
    'queues: { q: {} }\nsteps: [{ start: n1, bootFails: " " }]',
    /part of the broker's error/,
  ],
  [
    'a closed channel of no client',
    'queues: { q: {} }\nsteps: [expect: { closed: c, with: x }]',
    /unknown "publish" or "consume" step/,
  ],
  [
    'a heartbeat that AMQP cannot carry',
    'queues: { q: {} }\nsteps: [consume: { from: q, heartbeat: 1500ms }]',
    /whole number of seconds/,
  ],
])('%s is refused', (_, text, message) => {
  expect(() => parseScenario(text, 'x.yaml')).toThrow(message);
});

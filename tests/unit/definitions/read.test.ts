import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseConf } from '../../../src/base/conf.js';
import { UsageError } from '../../../src/base/errors.js';
import { globMatcher } from '../../../src/base/glob.js';
import { parseDefinitions } from '../../../src/definitions/read/definitions.js';
import { parseWaivers } from '../../../src/definitions/read/waivers.js';
import { audit, binding, found, queue } from './definitions.js';

const SEEDED = { seed: 7, numRuns: 300 };

function refusalOf(work) {
  try {
    work();
    return undefined;
  } catch (error) {
    expect(error).toBeInstanceOf(UsageError);
    return error.message;
  }
}

test.each([
  ['{\n  "queues": [],\n}', '2:15: nothing follows this comma'],
  ['{"queues": [] "users": []}', '1:15: a comma is missing'],
  ['{\n// users\n}', '2:1: JSON has no comments'],
  ['{"queues": [\n', '1:13: the file ends before the JSON does'],
  ["{'queues': []}", '1:2: this is not JSON: text needs double quotes'],
  ['{“queues”: []}', '1:2: this is a curly quote'],
  ['{"policies": [{"pattern": "^a\\.b"}]}', '1:27: this text has a backslash'],
  [' ', '1:1: the file is empty'],
  ['['.repeat(100_000), '1:1: this is nested too deeply'],
  ['{"name": "a package"}', '1:1: these are not definitions'],
  ['{"queues": {}}', '1:12: "queues" takes a list'],
  ['{"queues": [\n  {"vhost": "/"}]}', '2:3: "name" is missing'],
  ['{"queues": [{"name": "q", "durable": "maybe"}]}', '1:38: "durable" takes true or false'],
])('a broken file gets its line, column and cause (%#)', (text, expected) => {
  expect(refusalOf(() => parseDefinitions(text, 'd.json'))).toContain(`d.json:${expected}`);
});

test('however a file is damaged, it is read or refused with a place, and its password is not quoted', () => {
  const text = JSON.stringify({
    users: [{ name: 'u', password: 'hunter2' }],
    queues: [queue('q', { 'x-max-length': 1 })],
  });
  const damage = [fc.nat(text.length), fc.nat(3), fc.constantFrom('', '"', ',', '}', '[', '\\', '\n', ':', 'x')];
  fc.assert(
    fc.property(...damage, (at, cut, added) => {
      const message = refusalOf(() => parseDefinitions(text.slice(0, at) + added + text.slice(at + cut), 'd.json'));
      if (message !== undefined) expect(message).toMatch(/^d\.json:\d+:\d+: (?!.*(hunt|ter2))/);
    }),
    SEEDED,
  );
});

test('any JSON in any place is audited or refused, and never crashes', () => {
  const keys = ['durable', 'arguments', 'type', 'pattern', 'definition', 'priority', 'apply-to', 'metadata', 'value'];
  const settings = fc.dictionary(
    fc.constantFrom('x-queue-type', 'x-message-ttl', 'ha-mode', 'constructor'),
    fc.jsonValue(),
  );
  const entry = fc
    .dictionary(fc.constantFrom(...keys), fc.oneof(fc.jsonValue({ maxDepth: 1 }), settings), { maxKeys: 2 })
    .map((fields) => ({ name: 'a', source: 'a', destination: 'a', component: 'operator_policy', ...fields }));
  const lists = fc.constantFrom('queues', 'exchanges', 'bindings', 'policies', 'vhosts', 'parameters');
  fc.assert(
    fc.property(fc.dictionary(lists, fc.array(entry, { maxLength: 2 })), (file) => {
      expect(refusalOf(() => audit(file)) ?? 'definitions.json:1:1').toMatch(/^definitions\.json:1:\d+/);
    }),
    SEEDED,
  );
});

test('a quoted flag means what it says, and is a finding because the broker refuses it', () => {
  const file = { queues: [queue('a', {}, { durable: 'true' }), queue('b', [], { durable: 'False' }), queue('c')] };
  expect(audit(file).queues.map(({ durable }) => durable)).toEqual([true, false, true]);
  expect(found('malformed-entry', file)).toEqual([expect.stringMatching(/^a: /), expect.stringMatching(/^b: /)]);
});

test("a single vhost's export brings its name and its default type", () => {
  const file = { original_vhost_name: 'shop', metadata: { default_queue_type: 'quorum' }, queues: [{ name: 'q' }] };
  expect(audit(file).queues).toMatchObject([{ vhost: 'shop', type: 'quorum' }]);
  expect(found('vhost-assumed', file)).toEqual(['shop']);
  expect(found('vhost-undeclared', file)).toEqual([]);
});

test.each([
  ['from amqp://ops:p@ss@east/x', 'from amqp://redacted@east/x'],
  ['amqp://ops:two words/and more@east/x', 'amqp://redacted@east/x'],
  ['https://token@east/x', 'https://redacted@east/x'],
  ['amqps://east/x?heartbeat=5&password=hush&a=b', 'amqps://east/x?heartbeat=5&password=redacted&a=b'],
  ['amqp%3A%2F%2Fops%3Ahush%40east', 'amqp%3A%2F%2Fredacted%40east'],
  ['amqp://east/x for ops@example.com', 'amqp://east/x for ops@example.com'],
  ['orders?key=7', 'orders?key=7'],
])('the name %s is shown as %s', (name, shown) => {
  expect(audit({ queues: [queue(name)] }).queues[0].name).toBe(shown);
});

test('names that differ only in their credentials stay apart, and keep their bindings', () => {
  const [a, b] = ['amqp://a:1@east', 'amqp://b:2@east'];
  const { queues, findings } = audit({
    queues: [queue(a), queue(b, {}, { durable: false })],
    bindings: [binding('amq.direct', b)],
  });
  expect(queues.map(({ name }) => name)).toEqual(['amqp://redacted@east', 'amqp://redacted-2@east']);
  expect(findings.map(({ id }) => id)).toEqual(['non-durable-queue', 'unreplicated-queue']);
});

test('the last value of a setting wins, whatever the spacing, quotes and comments', () => {
  const space = fc.constantFrom('', ' ', '\t  ');
  const line = fc.tuple(
    fc.constantFrom('a', 'a.b', 'c_1.d-e'),
    fc.stringMatching(/^[\w/=:]{1,8}$/),
    space,
    fc.boolean(),
  );
  fc.assert(
    fc.property(fc.array(line), (lines) => {
      const written = lines.map(
        ([key, value, s, isQuoted]) => `${s}${key}${s}=${s}${isQuoted ? `'${value}'` : value}${s}# x = y`,
      );
      const { settings } = parseConf(written.join('\n\n# a = 1\n'), 'r.conf');
      expect(new Map([...settings].map(([key, { value }]) => [key, value]))).toEqual(
        new Map(lines.map(([k, v]) => [k, v])),
      );
    }),
    SEEDED,
  );
});

test.each([
  ['a = 1\n  default_pass hunter2', 'r.conf:2:3: expected "key = value", or a comment that begins with "#"'],
  ['heartbeat =', 'r.conf:1:1: this setting has no value: give it one, or remove the line'],
  ['[{rabbit, []}].', 'r.conf:1:1: this is the Erlang format of advanced.config: give a rabbitmq.conf'],
])('a broken rabbitmq.conf gets its line and is not quoted (%#)', (text, message) => {
  expect(refusalOf(() => parseConf(text, 'r.conf'))).toBe(message);
});

test.each([
  ['default_pass = hunter2\n', /^w\.yaml:1:1: these are not waivers, which are a list under "waivers"$/],
  ['waivers:\n  - finding: lazy-mode\n', /^w\.yaml:2:5: "reason" is missing/],
  ['waivers:\n  - { finding: lazy-mode, reason: " " }\n', /a waiver needs a reason/],
  ['waivers:\n  - { finding: lazy-mod, reason: why }\n', /^w\.yaml:2:16: .*did you mean "lazy-mode"/],
])('a waiver needs a known finding and a reason (%#)', (text, message) => {
  expect(refusalOf(() => parseWaivers(text, 'w.yaml'))).toMatch(message);
});

test("a waiver's pattern fits just what the same regular expression would", () => {
  fc.assert(
    fc.property(fc.stringMatching(/^[ab.*]{0,5}$/), fc.stringMatching(/^[ab.]{0,4}$/), (pattern, text) => {
      const regex = new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '.*')}$`);
      expect(globMatcher(pattern)(text)).toBe(regex.test(text));
    }),
    { ...SEEDED, numRuns: 2000 },
  );
});

test.each([
  [
    '{"queues":[{"name":"q","arguments":{"x-message-ttl":30000.0}}]}',
    '1:53: the broker takes only an integer here: write 30000',
  ],
  ['{"policies":[{"name":"p","pattern":"","definition":{"max-length":1e+06}}]}', 'write 1000000'],
])('a whole number that is written as a float is refused where the broker would: %s', (text, expected) => {
  expect(refusalOf(() => parseDefinitions(text, 'd.json'))).toContain(expected);
});

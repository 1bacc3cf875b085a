import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UsageError } from '../../../src/base/errors.js';
import { slugOf } from '../../../src/base/formatting.js';
import { decodeText } from '../../../src/base/text-file.js';
import { brokerEnvironment } from '../../../src/cluster/settings.js';
import { loadScenario } from '../../../src/load/file.js';
import { parseScenario } from '../../../src/scenario/parse.js';
import { scratch } from '../scratch.js';

const REST = 'queues: { q: {} }\nsteps: [heal]\n';
const RUNS = { seed: 1, numRuns: 300 };

test.each([
  [
    'nesting',
    `queues: { q: { arguments: { a: ${'['.repeat(60)}${']'.repeat(60)} } } }\nsteps: [heal]`,
    /limit is 50 levels/,
  ],
  ['nesting beyond the stack', `queues: ${'['.repeat(100_000)}`, /^my.yaml:1:\d+: /],
  [
    'aliases',
    `a0: &a0 [x, x]\n${Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n')}`,
    /alias/,
  ],
  ['nodes', `cluster: { nodes: 8 }\n${REST}`, /from 1 to 7/],
  ['rate', 'queues: { q: {} }\nsteps: [{ publish: { to: q, rate: 1e9 } }]', /to 100000/],
  ['duration', 'queues: { q: {} }\nsteps: [{ sleep: 25h }]', /limit is 24h/],
])('too much %s is refused with its limit', (_, text, cause) => {
  expect(() => parseScenario(text, 'my.yaml')).toThrow(cause);
});

test('a file with no end is refused at the limit', () => {
  expect(() => loadScenario('/dev/zero')).toThrow('limit of 2 MB');
});

test("a program's folder is the scenario's, wherever the lab is started", () => {
  const folder = scratch();
  const file = join(folder, 'my.yaml');
  writeFileSync(
    file,
    'queues: { q: {} }\nsteps: [{ client: { run: [app, 007], to: q } }, { client: { run: [app], from: q, cwd: bin } }]',
  );
  expect(() => loadScenario(file)).toThrow('the "cwd" of step 2 is no folder');
  mkdirSync(join(folder, 'bin'));
  expect(loadScenario(file).steps).toMatchObject([
    { client: { run: ['app', '007'], cwd: folder } },
    { client: { cwd: join(folder, 'bin') } },
  ]);
});

test('text reads the same in every encoding and with every line end', () => {
  const lines = fc.array(fc.string({ unit: 'grapheme' }).filter((line) => !/[\r\n\0]/.test(line)));
  const property = fc.property(
    lines,
    fc.constantFrom('\n', '\r\n', '\r'),
    fc.constantFrom('', '\ufeff'),
    (rest, end, mark) => {
      const text = mark + ['name: é', ...rest].join(end);
      const encoded = [Buffer.from(text)];
      if (mark) encoded.push(Buffer.from(text, 'utf16le'), Buffer.from(text, 'utf16le').swap16());
      for (const bytes of encoded) expect(decodeText(bytes, 'my.yaml')).toBe(['name: é', ...rest].join('\n'));
    },
  );
  fc.assert(property, RUNS);
});

test('a replacement character that the file really holds is text', () => {
  expect(decodeText(Buffer.from('name: \ufffd'), 'my.yaml')).toBe('name: \ufffd');
});

const hostile = fc.string({
  unit: fc.constantFrom(...'ab1_.-= \n\r\u2028#$(){}[]/\\"\';,é'),
  minLength: 1,
  maxLength: 6,
});

test('a setting or a plugin is refused, or adds exactly its own line and word', () => {
  const bare = brokerEnvironment({ nodes: 3 }, '4.2.5', 'secret');
  let taken = 0;
  const property = fc.property(
    fc.oneof(hostile, fc.constant('a.b')),
    hostile,
    fc.oneof(hostile, fc.constant('a_b')),
    (key, value, plugin) => {
      const text = JSON.stringify({
        cluster: { config: { [key]: value }, plugins: [plugin] },
        queues: { q: {} },
        steps: ['heal'],
      });
      let cluster = {};
      try {
        ({ cluster } = parseScenario(text, 'my.yaml'));
      } catch (error) {
        expect(error).toBeInstanceOf(UsageError);
        return;
      }
      taken++;
      const { QUORUM_LAB_CONF, QUORUM_LAB_PLUGINS } = brokerEnvironment(cluster, '4.2.5', 'secret');
      const added = QUORUM_LAB_CONF.split(/[\r\n]/).filter((line) => !bare.QUORUM_LAB_CONF.split('\n').includes(line));
      expect(added).toEqual([`${key} = ${value}`]);
      expect(added[0]).not.toMatch(/#|\$\(/);
      expect(QUORUM_LAB_PLUGINS).toMatch(/^\[rabbitmq_management,\w+\]\.$/);
    },
  );
  fc.assert(property, RUNS);
  expect(taken).toBeGreaterThan(10);
});

test('any name makes one plain path segment', () => {
  fc.assert(
    fc.property(fc.oneof(hostile, fc.string({ unit: 'binary' })), (name) =>
      /^[a-z0-9][a-z0-9-]{0,59}$/.test(slugOf(name)),
    ),
    RUNS,
  );
});

test('a swept version is kept as it was written', () => {
  const { sweep } = parseScenario(`sweep: { cluster.rabbitmq: [4.10] }\n${REST}`, 'my.yaml');
  expect(sweep).toEqual({ 'cluster.rabbitmq': ['4.10'] });
});

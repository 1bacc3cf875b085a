import { expect, test } from 'vitest';
import { plan } from '../../../src/load/plan.js';
import { isVersion } from '../../../src/rabbitmq/versions.js';
import { parseScenario } from '../../../src/scenario/parse.js';

function planned(fields, { source = 'my', ...request } = {}) {
  const scenario = parseScenario(JSON.stringify({ queues: { q: {} }, steps: [{ sleep: '1s' }], ...fields }), 'my.yaml');
  return plan({ selected: [{ scenario, source }], versions: ['4.2.5'], seed: 7, ...request });
}

test("a scenario runs on each version, with the image's pattern", () => {
  expect(planned({}, { versions: ['4.2.5', '3.13.7'], image: 'r:{version}-x' }).runs).toMatchObject([
    { scenario: { cluster: { rabbitmq: '4.2.5' } }, seed: 7, image: 'r:{version}-x', slug: 'my-4.2.5' },
    { scenario: { cluster: { rabbitmq: '3.13.7' } }, seed: 7, image: 'r:{version}-x', slug: 'my-3.13.7' },
  ]);
});

test('its own version beats the flag, and it runs once', () => {
  const { runs } = planned({ cluster: { rabbitmq: '4.1.3' } }, { versions: ['4.2.5', '3.13.7'] });
  expect(runs).toMatchObject([{ scenario: { cluster: { rabbitmq: '4.1.3' } } }]);
});

test.each([
  [{ when: { rabbitmq: '>=4.0' } }, '4.0.0', '3.13.7', '>=4.0'],
  [{ when: { rabbitmq: '3.13' } }, '3.13.7', '4.0.1', '3.13'],
  [{ when: { rabbitmq: '>=4.9' } }, '4.10.0', '4.1.0', '>=4.9'],
  [{ when: { rabbitmq: '>=4.2.3' } }, '4.2', '4.1', '>=4.2.3'],
  [{ when: { rabbitmq: '>=4.3' } }, '4.3.0-beta.1', '4.2.5', '>=4.3'],
  [{ cluster: { metadataStore: 'khepri' } }, '4.1.3', '3.13.7', 'Khepri'],
  [{ cluster: { metadataStore: 'mnesia' } }, '4.2.5', '4.3.0', 'Mnesia'],
])('%j runs on %s, and is skipped on %s with its reason', (fields, fit, unfit, reason) => {
  expect(planned(fields, { versions: [unfit, fit] })).toMatchObject({
    runs: [{ scenario: { cluster: { rabbitmq: fit } } }],
    skipped: [{ scenario: 'my', rabbitmq: unfit, reason: expect.stringContaining(reason) }],
  });
});

test.each([
  ['Crème Brûlée!', 'creme-brulee'],
  ['../../a\\b', 'a-b'],
  ['..', 'scenario'],
  ['注文', 'scenario'],
  ['x'.repeat(200), 'x'.repeat(60)],
])('a folder is one plain path segment (%#)', (name, slug) => {
  expect(planned({ name }).runs[0].slug).toBe(`${slug}-4.2.5`);
});

test.each([
  ['dir/my.yaml', 'dir/my.yaml'],
  ['my $file;.yaml', "'my $file;.yaml'"],
  ["it's.yaml", String.raw`'it'\''s.yaml'`],
])('the command that repeats %s can be pasted into a shell', (source, quoted) => {
  expect(planned({}, { source }).runs[0].command).toBe(`quorum-lab run ${quoted} --rabbitmq 4.2.5 --seed 7`);
});

test.each([
  ['4.2.5', '4.2.5', true],
  ['4.2.5', '4.2', true],
  ['4.2.5+2.gabc', '4.2.5', true],
  ['4.2.50', '4.2.5', false],
  ['4.10.1', '4.1', false],
])('a broker at %s is the %s that was asked for: %s', (actual, asked, is) => {
  expect(isVersion(actual, asked)).toBe(is);
});

import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packagePath } from '../../../src/base/package.js';
import { plan } from '../../../src/load/plan.js';
import { selectorsOf } from '../../../src/scenario/alerts/promql.js';
import { readRules } from '../../../src/scenario/alerts/read.js';
import { parseScenario } from '../../../src/scenario/parse.js';
import { scratch } from '../scratch.js';

function fileOf(text, folder = scratch(), name = 'rules.yaml') {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

const rulesOf = (...rules) => `groups:\n  - name: g\n    rules:\n${rules.map((rule) => `      - ${rule}\n`).join('')}`;
const DOWN = rulesOf(
  '{ alert: Down, expr: up == 0, for: 1h30m, labels: { page: true }, annotations: { a: "{{ $x }}" } }',
);
const READ = [{ name: 'g', rules: [{ alert: 'Down', expr: 'up == 0', for: '1h30m', labels: { page: 'true' } }] }];
const indented = (text, by) => text.replace(/^(?=.)/gm, ' '.repeat(by));

test.each([
  ['a rule file', DOWN],
  ['a resource among others', `kind: Service\n---\nkind: PrometheusRule\nspec:\n${indented(DOWN, 2)}`],
  [
    'what kubectl prints',
    `apiVersion: v1\nkind: List\nitems:\n  - kind: PrometheusRule\n    spec:\n${indented(DOWN, 6)}`,
  ],
  ['a file from Windows', `\ufeff${DOWN.replaceAll('\n', '\r\n')}`],
])('%s gives the same rules', (_, text) => {
  expect(readRules([fileOf(text)])).toEqual(READ);
});

test('a folder gives the rules of all its files, and passes over the other files', () => {
  const folder = scratch();
  mkdirSync(join(folder, 'more'));
  fileOf(DOWN, folder);
  fileOf(DOWN, join(folder, 'more'), 'b.yml');
  fileOf('replicas: {{ .Values.count }}', folder, 'deployment.yaml');
  expect(readRules([folder])).toEqual([...READ, ...READ]);
});

test.each([
  [rulesOf('{ alert: A, expr: "up ==" }'), 'rules.yaml:4: this is not valid PromQL: it ends too soon'],
  [rulesOf('{ alert: A, expr: up, fro: 1m }'), 'rules.yaml:4: unknown key "fro"'],
  [rulesOf('{ alert: A, expr: up, for: 10 min }'), 'rules.yaml:4: expected a duration such as 30s'],
  [rulesOf('{ alert: A }'), '"expr" is missing'],
  [rulesOf('{ record: a, expr: up }'), 'there is no alerting rule'],
  ['groups:\n  - { name: g, query_offset: 1m, rules: [] }', 'is not known'],
  ['{{- if .Values.rules }}\ngroups: []\n{{- end }}', 'this is a template'],
  ['global: { scrape_interval: 15s }', 'holds no rule'],
  [rulesOf(...Array(2000).fill(`{ alert: A, expr: ${'a'.repeat(50)} }`)), 'the limit is 100 kB'],
])('a bad file is refused with its cause (%#)', (text, cause) => {
  expect(() => readRules([fileOf(text)])).toThrow(cause);
});

test('a rule depends on the scraped series that it reads, through recording rules too', () => {
  const rules = [
    { record: 'a:b', expr: 'sum by (pod) (rate(x{job="r"}[5m] offset 1m)) + a:b' },
    { alert: 'A', expr: 'a:b > on (pod) group_left (node) {__name__=~"y|z"} unless ALERTS # w' },
  ];
  expect(selectorsOf([{ name: 'g', rules }])).toEqual([['x{job="r"}', '{__name__=~"y|z"}']]);
});

test('a scenario that expects an alert is refused without its rule, before anything starts', () => {
  const scenario = parseScenario('queues: { q: {} }\nsteps: [{ expect: { alert: RabbitMQNodeDwn } }]', 'a.yaml');
  const request = { selected: [{ scenario, source: 'a.yaml' }], versions: ['4.2.5'], seed: 1 };
  expect(() => plan(request)).toThrow('give the rules with --alerts');
  expect(() => plan({ ...request, alerts: [packagePath('examples', 'alerts.yaml')] })).toThrow(
    'did you mean "RabbitMQNodeDown"',
  );
});

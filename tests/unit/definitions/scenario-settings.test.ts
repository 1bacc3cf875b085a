import { expect, test } from 'vitest';
import { sweptSettingWarnings } from '../../../src/definitions/scenario-settings.js';
import { select } from '../../../src/load/catalogue.js';
import { parseScenario } from '../../../src/scenario/parse.js';

function warnings(more, steps = []) {
  const scenario = {
    queues: { q: { type: 'quorum' } },
    steps: [{ publish: { to: 'q', count: 1 } }, ...steps],
    ...more,
  };
  return sweptSettingWarnings(parseScenario(JSON.stringify(scenario), 'a.yaml'));
}

test.each([
  [{ cluster: { config: { channel_tick_interval: 1 } } }, /knows channel_tick_interval/],
  [{ cluster: { config: { net_tiktime: 1 } } }, /did you mean net_ticktime/],
  [
    { when: { rabbitmq: '<4.3' }, cluster: { config: { max_connections: 1 } } },
    /4\.2\.5 .* unknown before RabbitMQ 4\.2\.7/,
  ],
  [{ sweep: { 'cluster.config.net_tiktime': [1, 2] } }, /knows net_tiktime/],
  [{ sweep: { 'cluster.config.net_ticktime': [0, 8] } }, /a whole number from 1/],
  [
    { cluster: { config: { max_connections: 1 } }, sweep: { 'cluster.rabbitmq': ['4.1.3', '4.3'] } },
    /^RabbitMQ 4\.1\.3/,
  ],
])('%j gets one warning', (scenario, expected) => {
  expect(warnings(scenario)).toEqual([expect.stringMatching(expected)]);
});

test('a key is judged on the version of an upgrade too', () => {
  const cluster = { rabbitmq: '3.13.7', config: { 'mqtt.default_user': 'a' } };
  expect(warnings({ cluster })).toEqual([]);
  expect(warnings({ cluster }, [{ upgrade: { node: 'n1', to: '4.2.5' } }])).toEqual([
    expect.stringMatching(/removed in RabbitMQ 4\.0/),
  ]);
});

test('a scenario for other versions is not judged on the default', () => {
  expect(warnings({ when: { rabbitmq: '>=4.3' }, cluster: { config: { max_connections: 1 } } })).toEqual([]);
});

test('no built-in scenario gets a warning', () => {
  expect(select(['all']).flatMap(({ scenario }) => sweptSettingWarnings(scenario))).toEqual([]);
});
